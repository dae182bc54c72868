"""Rows on which to check an export. They vary as real ones do, but none is a training row."""

import datetime
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.image import Image
from input_fns.features.number import Numbers
from input_fns.schema import Schema
from input_fns.sources.source import Column
from input_fns.tokenizers import vocabulary

_ROWS = 12
_ODD_WORDS = ["Naïve", "it's", "42,", "(OK)", "中文", "😀", "zzyzx", "[MASK]"]


def rows(schema: Schema) -> list[dict[str, Any]]:
    """By the columns of the user's file. The last has a missing value wherever one can be."""
    random, layout = np.random.default_rng(0), schema.layout
    files = schema.joined(lambda feature: feature.vocabularies())
    paths = [schema.features[0].path(name) for name in files if name.endswith(".txt")]
    entries = [one.decode() for path in paths for one in vocabulary.read(path)[:3000]]
    known = [word for entry in entries for word in entry.split()[:1]] or _ODD_WORDS
    numbers = schema.find(Numbers)
    edges = dict(zip(numbers.columns, numbers.fitted.number_bins, strict=True)) if numbers else {}
    examples = {column: one.example[0] for one in schema.features for column in one.columns}

    def cell(column: Column, length: int) -> Any:
        words = [str(random.choice(_ODD_WORDS if n % 4 == 1 else known)) for n in range(length)]
        if column.kind in ("text", "tokens"):
            return " ".join(words) if column.kind == "text" else words
        if column in edges:
            return random.uniform(*np.sort(random.choice(edges[column].edges, 2)))
        if column.kind == "sequence":
            return random.normal(size=(length, *column.shape)).tolist()
        if column.kind == "image":
            shape = (*schema.feature(Image).shape[:2], 1 + 2 * (length % 2))
            return random.integers(0, 256, shape, np.uint8)
        if layout.spaces:
            space = layout.spaces.observation
            low, high = (np.nan_to_num(end, posinf=0, neginf=-1) for end in space.bounds())
            return np.asarray(random.uniform(low, high + 1)).astype(space.dtype)
        if column.kind == "tensor":
            dtype = tf.as_dtype(column.dtype)
            values = random.random(column.shape) * dtype.is_floating
            return values.astype(str if dtype == tf.string else dtype.as_numpy_dtype)
        return str(random.choice([*column.categories, examples[column]]))

    found = []
    for number in range(_ROWS):
        row = {one.name: cell(one, 1 + 3 * number * _has_length(one)) for one in layout.inputs}
        for name, split in layout.split_columns.items():
            parts = [row.pop(part) for part in split.inputs]
            date = datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=3001 * number)
            row[name] = str(date) if split.kind == "date" else parts
        found.append(row)
    can_be_missing = layout.inputs[0].kind not in ("image", "tensor", "tokens", "observation")
    return found + [dict.fromkeys(found[0])] * can_be_missing


def _has_length(column: Column) -> bool:
    return column.kind in ("text", "tokens", "sequence", "image")

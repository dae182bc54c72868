"""A TFDS table, text or sequence set as Arrow batches, for the table reader to take from there."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow_datasets as tfds

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec, ReaderOptions, Source
from input_fns.sources.tables.source import ArrowSource
from input_fns.sources.tfds.split import Split, is_text

_BATCH_ROWS = 512
MAX_VECTOR = 4096  # each element becomes a column


def as_table(split: Split, options: ReaderOptions, wanted: ColumnSpec) -> Source:
    labels = [split.label(name) for name in options.named_labels or [None]]
    asked = (options.text_column, options.pair_column, options.id_column)
    named = [split.feature_named(name) for name in asked if name]
    inputs = split.supervised(0) if split.supervised(1) == labels else []
    if not inputs or options.text_column:
        inputs = list(split.features)
    ignored = {name.lower() for name in options.ignore_columns}
    inputs = [name for name in inputs if name not in labels and name.lower() not in ignored]
    unusable = [name for name in inputs if not _is_usable(split.features[name], wanted)]
    if len(unusable) == len(inputs):
        raise DataError(
            f"{split.where}: this model learns from {' or '.join(wanted.kinds)} columns, and "
            f"cannot take {', '.join(unusable) or 'a label alone'}; choose another model"
        )
    if unusable:
        logging.getLogger(__name__).warning(
            "%s: left out, as this model cannot take them: %s", split.where, ", ".join(unusable)
        )
    for label in labels:
        if split.features[label].shape != () or not _is_usable(split.features[label], wanted):
            raise DataError(
                f"{split.where}: {label} is not one value per example; set --label_column"
            )
    names = list(dict.fromkeys([*(n for n in inputs if n not in unusable), *named, *labels]))

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in split.batches(names, _BATCH_ROWS):
            columns: dict[str, pa.Array] = {}
            for name in names:
                columns |= _columns(split, name, batch[name], wanted)
            yield pa.RecordBatch.from_pydict(_join_channels(columns))

    # Ignored features are not even read; what is left may name one element of a vector.
    features = {name.lower() for name in split.features}
    remaining = tuple(name for name in options.ignore_columns if name.lower() not in features)
    declared = {name.lower() for name in options.column_types}
    classes = [n for n in split.class_labels() if n in names and n.lower() not in declared]
    types = {**dict.fromkeys(classes, "category"), **options.column_types}
    options = dataclasses.replace(
        options,
        label_column=None,
        label_columns=tuple(labels),
        ignore_columns=remaining,
        column_types=types,
    )
    return ArrowSource(split.name, batches, split.fingerprint, options)


def _is_usable(feature: Any, wanted: ColumnSpec) -> bool:
    leaf = feature.feature if isinstance(feature, tfds.features.Sequence) else feature
    if not isinstance(leaf, tfds.features.Tensor) or isinstance(leaf, tfds.features.Audio):
        return False
    shape = feature.shape
    if shape == ():
        return True
    if is_text(feature):
        return len(shape) == 1 and "text" in wanted.kinds  # tokens
    if "sequence" in wanted.kinds:
        is_numeric = not isinstance(leaf, tfds.features.ClassLabel)
        return is_numeric and len(shape) <= 2 and None not in shape[1:]
    return "number" in wanted.kinds and len(shape) == 1 and 0 < (shape[0] or 0) <= MAX_VECTOR


def _columns(split: Split, name: str, values: Any, wanted: ColumnSpec) -> dict[str, pa.Array]:
    feature = split.features[name]
    if feature.shape == ():
        if is_text(feature) or isinstance(feature, tfds.features.ClassLabel):
            return {name: pa.array(split.strings(name, values), pa.string())}
        return {name: pa.array(values)}
    if is_text(feature):
        texts = [b" ".join(tokens).decode(errors="replace") for tokens in values]
        return {name: pa.array(texts, pa.string())}
    if "sequence" in wanted.kinds:
        channels = feature.shape[1] if len(feature.shape) == 2 else 1
        return {name: _sequences([np.reshape(steps, (-1, channels)) for steps in values])}
    return {f"{name}_{i}": pa.array(column) for i, column in enumerate(np.asarray(values).T)}


def _sequences(arrays: list[np.ndarray]) -> pa.Array:
    """Arrays [length, channels] -> list<list<float32>>."""
    steps = np.concatenate(arrays).astype(np.float32)
    step_starts = np.arange(len(steps) + 1, dtype=np.int32) * steps.shape[1]
    starts = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    return pa.ListArray.from_arrays(starts, pa.ListArray.from_arrays(step_starts, steps.ravel()))


def _join_channels(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """TFDS stores a sequence of named readings as one list each: accel/x, accel/y, accel/z."""
    lists = [name for name, column in columns.items() if pa.types.is_list(column.type)]
    parents = {os.path.dirname(name) for name in lists}
    if len(lists) < 2 or len(parents) > 1 or parents == {""}:
        return columns
    lengths = columns[lists[0]].value_lengths()
    if not all(columns[name].value_lengths().equals(lengths) for name in lists):
        raise DataError(
            f"{', '.join(lists)} differ in length, so they are not channels of one sequence; "
            "name some of them in --ignore_columns"
        )
    total = columns[lists[0]].offsets[-1].as_py()
    steps = np.hstack([columns[n].flatten().flatten().to_numpy().reshape(total, -1) for n in lists])
    joined = _sequences(np.split(steps, columns[lists[0]].offsets.to_numpy()[1:-1]))
    return {parents.pop(): joined, **{n: c for n, c in columns.items() if n not in lists}}

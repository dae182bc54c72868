"""A TFDS set of tagged sentences, such as conll2003."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from input_fns.errors import DataError
from input_fns.sources.source import Layout, ReaderOptions, Source
from input_fns.sources.tagged import lists
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import Tagged, Warn
from input_fns.sources.tfds.split import Split

_BATCH_ROWS = 512


def as_tagged(split: Split, options: ReaderOptions) -> Source:
    leaves = {
        name: feature.feature
        for name, feature in split.features.items()
        if isinstance(feature, tfds.features.Sequence) and len(feature.shape) == 1
    }
    if not leaves:
        raise DataError(f"{split.where}: has no lists of tokens and tags; choose another model")
    classes = {n: f.names for n, f in leaves.items() if isinstance(f, tfds.features.ClassLabel)}
    names = [*leaves, *([split.feature_named(options.id_column)] if options.id_column else [])]

    def written(name: str, values: Any) -> Any:
        values = np.asarray(values, object).tolist()
        if not classes.get(name):
            return values
        return [classes[name][value] if value >= 0 else None for value in values]

    def sentences(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Sentence]:
        batches = split.batches(names, _BATCH_ROWS)
        rows = (row for batch in batches for row in zip(*batch.values(), strict=True))
        for number, row in enumerate(rows, start=1):
            named = {name: written(name, values) for name, values in zip(names, row, strict=True)}
            yield lists.as_sentence(named, split.where, f"example {number}")

    return Tagged(split.name, split.where, sentences, split.fingerprint, options)

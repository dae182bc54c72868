"""TFDS sets of running text, and of tagged sentences such as conll2003."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from input_fns.errors import DataError
from input_fns.sources import corpus
from input_fns.sources.source import ReaderOptions, Rows, Source
from input_fns.sources.tagged.sentence import Sentence, from_row
from input_fns.sources.tagged.source import TaggedSource
from input_fns.sources.tfds.split import Split, is_text

_BATCH_TEXTS = 256
_BATCH_SENTENCES = 512


def as_corpus(split: Split, options: ReaderOptions) -> Source:
    """A text feature's lines: some sets hold a whole book as one example."""
    feature = _text_feature(split, options.text_column)

    def blocks(*_: object) -> Iterator[Rows]:
        for batch in split.batches([feature], _BATCH_TEXTS):
            texts = (text.decode(errors="replace") for text in batch[feature])
            lines = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in texts)
            yield corpus.as_rows(line for of_a_text in lines for line in of_a_text)

    return corpus.CorpusSource(split.name, split.where, blocks, split.fingerprint, ReaderOptions())


def _text_feature(split: Split, asked: str | None) -> str:
    texts = [name for name, one in split.features.items() if one.shape == () and is_text(one)]
    if asked:
        candidates = [name for name in texts if name == split.feature_named(asked)]
    else:
        inputs = [name for name in texts if name in split.supervised(0)]
        candidates = [name for name in texts if name.lower() == corpus.TEXT] or inputs or texts
    if len(candidates) != 1:
        advice = f"set --text_column to one of {', '.join(texts)}" if texts else "it has none"
        raise DataError(f"{split.where}: this model learns from one text feature; {advice}")
    return candidates[0]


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

    def sentences(*_: object) -> Iterator[Sentence]:
        batches = split.batches(names, _BATCH_SENTENCES)
        rows = (row for batch in batches for row in zip(*batch.values(), strict=True))
        for number, row in enumerate(rows, start=1):
            named = {name: written(name, values) for name, values in zip(names, row, strict=True)}
            yield from_row(named, split.where, f"example {number}")

    return TaggedSource(split.name, split.where, sentences, split.fingerprint, options)

"""A TFDS text feature as a corpus of lines: some sets hold a whole book as one example."""

from collections.abc import Iterator

import numpy as np

from input_fns.errors import DataError
from input_fns.sources import corpus
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.tfds.split import Split

_BATCH_ROWS = 256


class TfdsLines(Source):
    def __init__(self, split: Split, options: ReaderOptions) -> None:
        self.name = split.name
        self._split = split
        self._feature = _text_feature(split, options.text_column)

    def fingerprint(self) -> str:
        return self._split.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        return corpus.layout_of(self._split.where, self._rows())

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        return self._rows()

    def _rows(self) -> Iterator[Rows]:
        for batch in self._split.batches([self._feature], _BATCH_ROWS):
            texts = (text.decode(errors="replace") for text in batch[self._feature])
            lines = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in texts)
            yield corpus.as_rows(line for of_a_text in lines for line in of_a_text)


def _text_feature(split: Split, asked: str | None) -> str:
    texts = [
        name
        for name, feature in split.features.items()
        if feature.shape == () and np.dtype(feature.np_dtype).kind in "OSU"
    ]
    if asked:
        candidates = [name for name in texts if name == split.feature_named(asked)]
    else:
        inputs = [name for name in texts if name in split.supervised(0)]
        candidates = [name for name in texts if name.lower() == corpus.TEXT] or inputs or texts
    if len(candidates) != 1:
        advice = f"set --text_column to one of {', '.join(texts)}" if texts else "it has none"
        raise DataError(f"{split.where}: this model learns from one text feature; {advice}")
    return candidates[0]

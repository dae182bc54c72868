"""scikit-learn's handwritten digits, as images."""

import hashlib
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits

from input_fns.sources.images.layout import (
    INPUT,
    image_column,
    image_layout,
    renamed,
    require_images,
)
from input_fns.sources.samples import rows_of
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions, Rows, Source


class Digits(Source):
    name = "sklearn-digits"
    description = (
        "scikit-learn's 1,797 handwritten digits of 8x8 pixels "
        "(E. Alpaydin and C. Kaynak, UCI Machine Learning Repository)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        ink, classes = load_digits(return_X_y=True)  # ink is 0 to 16
        rows = rows_of(part, classes)
        self._pixels = np.rint(ink[rows] * 255 / 16).astype(np.uint8).reshape(-1, 8, 8, 1)
        self._classes = classes[rows].astype(np.uint8)
        self._labels = renamed(self._classes.tolist(), options)

    def fingerprint(self) -> str:
        return hashlib.sha256(self._pixels.tobytes() + self._classes.tobytes()).hexdigest()

    def survey(self, wanted: ColumnSpec) -> Layout:
        require_images(wanted, "sample:digits")
        return image_layout(image_column(self._pixels.shape[1:]), self._labels)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        yield Rows({INPUT: self._pixels}, self._labels if labelled else None)

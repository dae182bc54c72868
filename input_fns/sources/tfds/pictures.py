"""A TFDS image classification set as a source."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from input_fns.errors import DataError
from input_fns.sources.images import vetting
from input_fns.sources.images.formats import PNG_MAGIC
from input_fns.sources.images.layout import INPUT, image_column, image_layout, renamed
from input_fns.sources.images.picture import Picture
from input_fns.sources.images.shading import ShadingSurvey
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Shading, Source
from input_fns.sources.tfds.split import Split

_BATCH_BYTES = 4 << 20
_BATCH_FILES = 64
_BATCH_LABELS = 4096


class TfdsImages(Source):
    def __init__(self, split: Split, options: ReaderOptions) -> None:
        self.name = split.name
        self._split = split
        self._options = options
        self._image = _image_feature(split, options)

    def fingerprint(self) -> str:
        return self._split.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        label = self._split.label(next(iter(self._options.named_labels), None))
        batches = self._split.batches([label], _BATCH_LABELS)
        labels = (name for batch in batches for name in self._labels(label, batch[label]))
        feature = self._split.features[self._image]
        height, width, channels = feature.shape
        if height is None or width is None:
            height, width = vetting.commonest_size(one.upright_size() for one in self._pictures())
        is_plain = feature.np_dtype == np.uint8 and channels in (1, 3)
        survey = ShadingSurvey(() if is_plain else self._pictures())
        column = image_column((height, width, 1 if channels in (1, 2) else 3), survey.choose())
        return image_layout(column, labels, survey.warnings(column.shading), label)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        names = [self._label_for(layout)] if labelled else []
        if self._options.id_column:
            names.append(self._split.feature_named(self._options.id_column))
        for images, batch in self._images(names, layout.inputs[0].shading):
            labels = self._labels(names[0], batch[names[0]]) if labelled else None
            ids = None
            if self._options.id_column:
                ids = [cell or "" for cell in self._split.strings(names[-1], batch[names[-1]])]
            yield Rows({INPUT: images}, labels, ids)

    def _label_for(self, layout: Layout) -> str:
        """The run's label, unless it was trained on other data, such as a folder."""
        trained = layout.label_column if layout.label_column in self._split.features else None
        return self._split.label(next(iter(self._options.named_labels), trained))

    def _labels(self, name: str, values: Any) -> list[str]:
        if self._split.features[name].shape != ():
            raise DataError(
                f"{self._split.where}: {name} is not one class per image; set --label_column"
            )
        labels = self._split.strings(name, values)
        if None in labels:
            raise DataError(f"{self._split.where}: has images without a label; name another split")
        return renamed(labels, self._options)

    def _images(self, names: list[str], shading: Shading) -> Iterator[tuple[Any, dict[str, Any]]]:
        feature = self._split.features[self._image]
        is_regular = None not in feature.shape and feature.np_dtype == np.uint8
        if is_regular and next(self._files([]))[0][0].data.startswith(PNG_MAGIC):
            # TFDS decodes these to the same pixels as an export does, and many times faster.
            size = max(1, _BATCH_BYTES // math.prod(feature.shape))
            for batch in self._split.batches([self._image, *names], size):
                yield batch[self._image], batch
            return
        for pictures, batch in self._files(names):
            yield vetting.encoded(pictures, shading), batch

    def _pictures(self) -> Iterator[Picture]:
        return (picture for batch, _ in self._files([]) for picture in batch)

    def _files(self, names: list[str]) -> Iterator[tuple[list[Picture], dict[str, Any]]]:
        start = 0
        for batch in self._split.batches([self._image, *names], _BATCH_FILES, self._image):
            numbered = enumerate(batch[self._image], start)
            yield [Picture(f"{self._split.where}, image {i}", data) for i, data in numbered], batch
            start += _BATCH_FILES


def _image_feature(split: Split, options: ReaderOptions) -> str:
    images = [
        name
        for name, feature in split.features.items()
        if isinstance(feature, tfds.features.Image) and name not in options.ignore_columns
        if feature.np_dtype in (np.uint8, np.uint16)  # others are depth maps and the like
    ]
    if not images:
        raise DataError(
            f"{split.where}: has no images, only {', '.join(split.features)}; choose another model"
        )
    inputs = [name for name in images if name in split.supervised(0)]
    for candidates in (inputs, [name for name in images if name == "image"], images):
        if len(candidates) == 1:
            return candidates[0]
    raise DataError(
        f"{split.where}: has several images ({', '.join(images)}); "
        "name all but one in --ignore_columns"
    )

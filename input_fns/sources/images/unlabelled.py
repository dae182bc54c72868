"""Images for a model that needs no labels. Whatever labels they have never reach it."""

import dataclasses
from collections.abc import Iterator

from input_fns.sources.images.folder import ImageFolder
from input_fns.sources.source import ColumnSpec, Layout, Rows, Source


class Unlabelled(Source):
    def __init__(self, images: Source) -> None:
        self.name, self.description = images.name, images.description
        self._images = images.without_labels() if isinstance(images, ImageFolder) else images

    def fingerprint(self) -> str:
        return self._images.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        return dataclasses.replace(self._images.survey(wanted), label_column="", label_counts={})

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        return self._images.read(layout, labelled=False)

"""Image files as a source: class folders, or any list of files when no labels are needed."""

import dataclasses
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.images.classes import Arrangement, label_of
from input_fns.sources.images.layout import INPUT, image_layout, log, renamed, require_images
from input_fns.sources.images.listing import Entry
from input_fns.sources.images.loader import Loader
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.tables.label_checks import spelling_warnings


@dataclasses.dataclass(eq=False)
class ImageFiles(Source):
    name: str
    spec: str
    found: Arrangement
    options: ReaderOptions
    loader: Loader = dataclasses.field(default_factory=Loader)
    _has_warned: bool = False

    def fingerprint(self) -> str:
        return self.loader.digest((label_of(image), image.path) for image in self.found.images)

    def survey(self, wanted: ColumnSpec) -> Layout:
        require_images(wanted, self.spec)
        images = self._images(labelled := wanted.label_kind is not None)
        column, of_pixels = self.loader.survey([image.path for image in images])
        layout = image_layout(column, self._labels(images))
        warnings = self._warnings(labelled) + spelling_warnings(layout.label_counts) * labelled
        return dataclasses.replace(layout, warnings=(*warnings, *of_pixels))

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        images = self._images(labelled)
        for warning in () if self._has_warned else self._warnings(labelled):
            log.warning("%s", warning)
        paths = [image.path for image in images]
        for part, contents in self.loader.batches(paths, layout.inputs[0].shading):
            labels = self._labels(images[part]) if labelled else None
            yield Rows({INPUT: contents}, labels, paths[part])

    def _images(self, labelled: bool) -> list[Entry]:
        images = [image for image in self.found.images if not labelled or label_of(image)]
        if not images:
            raise DataError(
                f"{self.spec}: {self.found.images[0].path} is in no class folder, so it has no "
                "label; name a folder with one subfolder per class, such as cat/ and dog/, or "
                "list the images and their labels in a CSV file"
            )
        return images

    def _labels(self, images: Sequence[Entry]) -> list[str]:
        return renamed(map(label_of, images), self.options)

    def _warnings(self, labelled: bool) -> list[str]:
        """It also says which split is read."""
        self._has_warned = True
        for note in self.found.notes:
            log.info("%s: %s", self.spec, note)
        return self.found.warnings + (self.found.label_warnings if labelled else [])

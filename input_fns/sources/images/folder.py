"""Image files as a source: class folders, or any list of files when no labels are needed."""

import collections
import hashlib
import json
import logging
from collections.abc import Iterator, Sequence

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.images import classes, vetting
from input_fns.sources.images.layout import INPUT, image_layout, renamed, require_images
from input_fns.sources.images.listing import Entry
from input_fns.sources.images.picture import Picture
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source

MAX_FILE_BYTES = 512 << 20
STDIN = "-"
_ROWS_BYTES = 8 << 20
_ROWS_FILES = 1024

_log = logging.getLogger(__name__)


class ImageFiles(Source):
    def __init__(
        self,
        name: str,
        spec: str,
        found: classes.Arrangement,
        options: ReaderOptions,
        piped: bytes | None = None,
    ) -> None:
        """`piped` is the content of the file named `STDIN`."""
        self.name = name
        self._spec = spec
        self._found = found
        self._options = options
        self._piped = piped
        self._verdicts: dict[bool, vetting.Verdict] = {}

    def fingerprint(self) -> str:
        total = hashlib.sha256()
        for image in self._found.images:
            content = hashlib.sha256(self._bytes(image.path)).hexdigest()
            total.update(json.dumps([classes.label_of(image), content]).encode())
        return total.hexdigest()

    def survey(self, wanted: ColumnSpec) -> Layout:
        require_images(wanted, self._spec)
        images = self._images(labelled=True)
        sizes = collections.Counter(self._verdict(labelled=True).sizes)
        height, width = max(sizes, key=lambda size: (sizes[size], size))
        is_grey = all(self._load(image.path).is_grey() for image in images)
        labels = self._labels(images)
        warnings = self._warnings(labelled=True) + classes.spelling_warnings(labels)
        if converted := self._verdict(labelled=True).to_convert:
            warnings.append(
                f"read through Pillow: {min(converted)} ({len(converted):,} in all); "
                "an export takes such images only once they are converted to PNG or JPEG"
            )
        return image_layout((height, width, 1 if is_grey else 3), labels, warnings)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        images = self._images(labelled)
        if not self._verdicts:  # else they were given before, by `survey` or here
            for warning in self._warnings(labelled):
                _log.warning("%s", warning)
        to_convert = self._verdict(labelled).to_convert
        encoded: list[bytes] = []
        size = 0
        for end, image in enumerate(images, 1):
            picture = self._load(image.path)
            encoded.append(picture.as_png() if image.path in to_convert else picture.data)
            size += len(encoded[-1])
            if size >= _ROWS_BYTES or len(encoded) == _ROWS_FILES or end == len(images):
                batch = images[end - len(encoded) : end]
                labels = self._labels(batch) if labelled else None
                yield Rows({INPUT: encoded}, labels, [entry.path for entry in batch])
                encoded, size = [], 0

    def _images(self, labelled: bool) -> list[Entry]:
        images = [image for image in self._found.images if not labelled or classes.label_of(image)]
        if not images:
            raise DataError(
                f"{self._spec}: {self._found.images[0].path} is in no class folder, so it has no "
                "label; name a folder with one subfolder per class, such as cat/ and dog/"
            )
        return images

    def _labels(self, images: Sequence[Entry]) -> list[str]:
        return renamed(map(classes.label_of, images), self._options)

    def _warnings(self, labelled: bool) -> list[str]:
        return self._found.warnings + (self._found.label_warnings if labelled else [])

    def _verdict(self, labelled: bool) -> vetting.Verdict:
        if labelled not in self._verdicts:
            paths = [image.path for image in self._images(labelled)]
            self._verdicts[labelled] = vetting.vet(paths, self._load)
        return self._verdicts[labelled]

    def _load(self, path: str) -> Picture:
        return Picture(path, self._bytes(path))

    def _bytes(self, path: str) -> bytes:
        if path == STDIN and self._piped is not None:
            return self._piped
        try:
            stat = tf.io.gfile.stat(path)
            if stat.is_directory:
                raise DataError(f"{path}: is a folder; name the images in it")
            if stat.length > MAX_FILE_BYTES:
                raise DataError(
                    f"{path}: is over the limit of {MAX_FILE_BYTES >> 20} MiB; shrink it"
                )
            with tf.io.gfile.GFile(path, "rb") as file:
                return bytes(file.read())
        except tf.errors.NotFoundError as error:
            raise DataError(f"{path}: no such file; {files.suggest_path(path)}") from error
        except tf.errors.OpError as error:
            raise DataError(f"{path}: cannot be read ({error.message})") from error

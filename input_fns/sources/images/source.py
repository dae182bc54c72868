"""Image files as a source: class folders, or any list of files when no labels are needed."""

import dataclasses
import hashlib
import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources import STDIN
from input_fns.sources.images import classes, idx, listing, vetting
from input_fns.sources.images.layout import INPUT, image_layout, renamed, require_images
from input_fns.sources.images.listing import Entry
from input_fns.sources.images.picture import HEAD_BYTES, MAX_FILE_BYTES, Picture, image_format
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions, Rows, Source
from input_fns.sources.stream import batched

_ARCHIVE = re.compile(r"\.(?:zip|tar|tgz|tar\.\w+|7z|rar)$", re.IGNORECASE)
_TOO_LARGE = f"is over the limit of {MAX_FILE_BYTES >> 20} MiB"
_ROWS_BYTES = 8 << 20
_ROWS_FILES = 1024

_log = logging.getLogger(__name__)


def open_images(spec: str, options: ReaderOptions, part: Part) -> Source:
    """`spec` is a file, a folder, a glob, or "-" for stdin."""
    if spec == STDIN:
        return _open_stdin(options)
    spec = os.path.expanduser(spec)
    matches = files.resolve(spec)
    if matches == [spec] and not tf.io.gfile.isdir(spec):
        return _open_file(spec, options)
    name = _name(spec if matches == [spec] else listing.fixed_folder(spec))
    entries = listing.list_entries(spec, matches)
    visible = [entry for entry in entries if not entry.is_hidden]
    if idx_files := [e.path for e in visible if not e.is_folder and idx.has_idx_name(e.path)]:
        return idx.IdxSource(name, idx.choose_images(idx_files, part, spec), options)
    images, warnings = listing.pick_images(entries)
    if not images:
        found = f" ({'; '.join(warnings)})" if warnings else ""
        raise DataError(f"{spec}: holds no images{found}; name a folder of pictures or IDX files")
    arranged = classes.arrange(images, [entry for entry in visible if entry.is_folder], part)
    arranged.warnings.extend(warnings)
    return ImageFiles(name, spec, arranged, options)


def _open_file(path: str, options: ReaderOptions) -> Source:
    name = _name(os.path.dirname(path))
    if idx.has_idx_name(path) or idx.is_idx(path):
        return idx.IdxSource(name, path, options)
    if _ARCHIVE.search(path):
        raise DataError(f"{path}: is an archive; unpack it, and name the folder")
    with files.open_raw(path) as file:
        head = file.read(HEAD_BYTES)
    if not image_format(path, head):
        raise DataError(f"{path}: is not an image or an IDX file; name one, or a folder of them")
    return ImageFiles(name, path, unlabelled([path]), options)


def _open_stdin(options: ReaderOptions) -> Source:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DataError(f"stdin: {_TOO_LARGE}; send less")
    if image_format(STDIN, data[:HEAD_BYTES]):
        return ImageFiles("stdin", "stdin", unlabelled([STDIN]), options, data)
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = ""
    paths = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    if not paths or "\0" in text:
        raise DataError("stdin: holds neither an image nor paths; send one image, or a path a line")
    return ImageFiles("stdin", "stdin", unlabelled(list(map(_as_meant, paths))), options)


def _as_meant(line: str) -> str:
    """A path without the spaces or quotes that come with copying it."""
    return line if tf.io.gfile.exists(line) else os.path.expanduser(line.strip().strip("\"'"))


def unlabelled(paths: list[str]) -> classes.Arrangement:
    return classes.Arrangement([listing.Entry(path, (path,)) for path in paths], [], [])


def _name(folder: str) -> str:
    name = os.path.basename(os.path.abspath(folder))
    return re.sub(r"[^\w.]+", "-", name).strip("-.") or "images"


@dataclasses.dataclass(eq=False)
class ImageFiles(Source):
    name: str
    _spec: str
    _found: classes.Arrangement
    _options: ReaderOptions
    _piped: bytes | None = None  # the content of the file named `STDIN`
    _results: dict[bool, vetting.VettedImages] = dataclasses.field(default_factory=dict)

    def fingerprint(self) -> str:
        total = hashlib.sha256()
        for image in self._found.images:
            content = hashlib.sha256(self._bytes(image.path)).hexdigest()
            total.update(json.dumps([classes.label_of(image), content]).encode())
        return total.hexdigest()

    def survey(self, wanted: ColumnSpec) -> Layout:
        require_images(wanted, self._spec)
        labels = self._labels(self._images(labelled=True))
        shape, converted = self.inspect(labelled=True)
        warnings = self._warnings(labelled=True) + classes.spelling_warnings(labels) + converted
        return image_layout(shape, labels, warnings)

    def inspect(self, labelled: bool) -> tuple[tuple[int, int, int], list[str]]:
        """The shape that suits the images, and a warning if some need converting."""
        vetted = self._vetted(labelled)
        height, width = vetting.commonest_size(vetted.sizes)
        is_grey = all(self._load(image.path).is_grey() for image in self._images(labelled))
        warnings = []
        if converted := vetted.to_convert:
            warnings.append(
                f"read through Pillow: {min(converted)} ({len(converted):,} in all); "
                "an export takes such images only once they are converted to PNG or JPEG"
            )
        return (int(height), int(width), 1 if is_grey else 3), warnings

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        images = self._images(labelled)
        if not self._results:  # else they were given before, by `survey` or here
            for warning in self._warnings(labelled):
                _log.warning("%s", warning)
        to_convert = self._vetted(labelled).to_convert
        encoded = ((image, self._load(image.path).encoded(to_convert)) for image in images)
        for batch in batched(encoded, _ROWS_FILES, lambda pair: len(pair[1]), _ROWS_BYTES):
            entries, contents = zip(*batch, strict=True)
            labels = self._labels(entries) if labelled else None
            yield Rows({INPUT: list(contents)}, labels, [entry.path for entry in entries])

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

    def _vetted(self, labelled: bool) -> vetting.VettedImages:
        if labelled not in self._results:
            paths = [image.path for image in self._images(labelled)]
            self._results[labelled] = vetting.vet(paths, self._load)
        return self._results[labelled]

    def _load(self, path: str) -> Picture:
        return Picture(path, self._bytes(path))

    def _bytes(self, path: str) -> bytes:
        if path == STDIN and self._piped is not None:
            return self._piped
        with files.read_errors(path):
            try:
                stat = tf.io.gfile.stat(path)
            except tf.errors.NotFoundError as error:
                raise DataError(f"{path}: no such file; {files.suggest_path(path)}") from error
            if stat.is_directory:
                raise DataError(f"{path}: is a folder; name the images in it")
            if stat.length > MAX_FILE_BYTES:
                raise DataError(f"{path}: {_TOO_LARGE}; shrink it")
            return files.read_bytes(path)

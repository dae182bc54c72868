"""Loads images by their paths, and vets each only once."""

import dataclasses
import hashlib
import json
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.images import vetting
from input_fns.sources.images.layout import image_column, log
from input_fns.sources.images.picture import MAX_FILE_BYTES, Picture
from input_fns.sources.images.shading import ShadingSurvey
from input_fns.sources.source import Column, Shading
from input_fns.sources.stream import batched

TOO_LARGE = f"is over the limit of {MAX_FILE_BYTES >> 20} MiB"
_ROWS_BYTES = 8 << 20
_ROWS_FILES = 1024


@dataclasses.dataclass(eq=False)
class Loader:
    _vetted: set[str] = dataclasses.field(default_factory=set)
    _to_convert: set[str] = dataclasses.field(default_factory=set)
    _spool: IO[bytes] | None = None
    _spooled: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)  # start, size

    def keep(self, path: str, data: bytes) -> None:
        """For an image that has no file of its own, and that `path` will stand for."""
        if self._spool is None:
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._spool.close)
        if path not in self._spooled:
            self._spooled[path] = self._spool.seek(0, os.SEEK_END), self._spool.write(data)

    def digest(self, labelled_paths: Iterable[tuple[str | None, str]]) -> str:
        total = hashlib.sha256()
        for label, path in labelled_paths:
            content = hashlib.sha256(self._bytes(path)).hexdigest()
            total.update(json.dumps([label, content]).encode())
        return total.hexdigest()

    def survey(self, paths: Sequence[str]) -> tuple[Column, list[str]]:
        """The input that suits the images, and warnings."""
        shades = ShadingSurvey()
        size = vetting.commonest_size(self._vet(paths, shades))
        is_grey = all(self._load(path).is_grey() for path in paths)
        column = image_column((*size, 1 if is_grey else 3), shades.choose())
        warnings = shades.warnings(column.shading)
        if converted := self._to_convert:
            warnings.append(
                f"read through Pillow: {min(converted)} ({len(converted):,} in all); "
                "an export takes such images only once they are converted to PNG or JPEG"
            )
        return column, warnings

    def batches(
        self, paths: Sequence[str], shading: Shading
    ) -> Iterator[tuple[slice, list[bytes]]]:
        """Files that the graph can decode, with their places among the paths."""
        shades = ShadingSurvey()
        self._vet([path for path in paths if path not in self._vetted], shades)
        for warning in shades.warnings(shading):
            log.warning("%s", warning)
        encoded = (self._load(path).encoded(self._to_convert, shading) for path in paths)
        start = 0
        for batch in batched(encoded, _ROWS_FILES, len, _ROWS_BYTES):
            yield slice(start, start := start + len(batch)), batch

    def _vet(self, paths: Sequence[str], shades: ShadingSurvey) -> list[tuple[int, int]]:
        vetted = vetting.vet(paths, self._load, shades.add)
        self._vetted.update(paths)
        self._to_convert |= vetted.to_convert
        return vetted.sizes

    def _load(self, path: str) -> Picture:
        return Picture(path, self._bytes(path))

    def _bytes(self, path: str) -> bytes:
        if self._spool and path in self._spooled:
            start, size = self._spooled[path]
            self._spool.seek(start)
            return self._spool.read(size)
        with files.read_errors(path):
            try:
                stat = tf.io.gfile.stat(path)
            except tf.errors.NotFoundError as error:
                raise DataError(f"{path}: no such file; {files.suggest_path(path)}") from error
            if stat.is_directory:
                raise DataError(f"{path}: is a folder; name the images in it")
            if stat.length > MAX_FILE_BYTES:
                raise DataError(f"{path}: {TOO_LARGE}; shrink it")
            return files.read_bytes(path)

"""IDX files, the format of MNIST and its relatives: an images file beside a labels file."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import tensorflow as tf

from input_fns import compression, files
from input_fns.errors import DataError
from input_fns.sources.images.formats import MAX_PIXELS
from input_fns.sources.images.layout import (
    INPUT,
    image_column,
    image_layout,
    log,
    renamed,
    require_images,
)
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions, Rows, Source

_NAME = re.compile(r"(?:idx\d[-_.]?(?:ubyte|int)?|ubyte)(?: ?\(\d+\))?(?:\.gz|\.bin)?$", re.I)
_TRAIN, _TEST = re.compile("train"), re.compile("t10k|test")
_INTEGER_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4"}
_FLOAT_TYPES = (0x0D, 0x0E)
_BATCH_BYTES = 2 << 20
_AGAIN = "download or copy it again"


def has_idx_name(path: str) -> bool:
    return bool(_NAME.search(os.path.basename(path)))


def is_idx(path: str) -> bool:
    with compression.open_plain(path) as file:
        try:
            return _is_magic(file.read(4))
        except compression.FAULTS:
            return has_idx_name(path)


def choose_images(paths: Sequence[str], part: Part, spec: str) -> str:
    """The images file of that part. A file and its gzipped copy count as one."""
    images = {
        (_home(path), _key(path)): path
        for path in sorted(paths, reverse=True)
        if not re.search("label|idx1", _key(path))
    }
    if not images:
        raise DataError(f"{spec}: holds IDX labels but no images; name the images file")
    own, other = (_TRAIN, _TEST) if part == "train" else (_TEST, _TRAIN)
    chosen = sorted(path for path in images.values() if own.search(_key(path)))
    candidates = chosen or sorted(images.values())
    if len(candidates) > 1:
        raise DataError(
            f"{spec}: holds {len(candidates)} IDX images files that could be meant; "
            f"name one, such as {candidates[0]} or {candidates[1]}"
        )
    if not chosen and other.search(_key(candidates[0])) and tf.io.gfile.isdir(spec):
        log.warning("%s has no %s images, so %s is read", spec, part, candidates[0])
    return candidates[0]


class IdxSource(Source):
    def __init__(self, name: str, images: str, options: ReaderOptions) -> None:
        self.name = name
        self._images = images
        self._labels = _labels_beside(images)
        self._options = options

    def fingerprint(self) -> str:
        return files.digest(filter(None, [self._images, self._labels]))

    def survey(self, wanted: ColumnSpec) -> Layout:
        require_images(wanted, self._images)
        with compression.open_plain(self._images) as file:
            count, *shape = _image_dimensions(file, self._images)
        height, width, channels = shape
        column = image_column((height, width, 3 if channels >= 3 else 1))
        return image_layout(column, self._read_labels(count) if wanted.label_kind else [""] * count)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        with compression.open_plain(self._images) as file:
            count, *shape = _image_dimensions(file, self._images)
            labels = self._read_labels(count) if labelled else None
            step = max(1, _BATCH_BYTES // math.prod(shape))
            for start in range(0, count, step):
                size = min(step, count - start)
                data = _read(file, size * math.prod(shape), self._images)
                pixels = np.frombuffer(data, np.uint8).reshape(size, *shape)
                yield Rows({INPUT: pixels}, labels[start : start + size] if labels else None)
            _require_end(file, self._images)

    def _read_labels(self, count: int) -> list[str]:
        if self._labels is None:
            raise DataError(
                f"{self._images}: no labels file is beside it; it must have the same name, "
                "with 'labels' for 'images', as train-labels-idx1-ubyte has"
            )
        with compression.open_plain(self._labels) as file:
            code, dimensions = _header(file, self._labels)
            if code not in _INTEGER_TYPES or len(dimensions) != 1:
                raise DataError(f"{self._labels}: is not a list of whole numbers; check the file")
            if dimensions[0] != count:
                raise DataError(
                    f"{self._labels}: has {dimensions[0]:,} labels for the {count:,} images in "
                    f"{self._images}; put the matching labels file there"
                )
            dtype = np.dtype(_INTEGER_TYPES[code])
            data = _read(file, count * dtype.itemsize, self._labels)
            _require_end(file, self._labels)
        return renamed(np.frombuffer(data, dtype).tolist(), self._options)


def _key(path: str) -> str:
    """A file's name, the same however it is punctuated or packed."""
    name = os.path.basename(path).lower()
    return re.sub(r"(?:ubyte|int)?(?: ?\(\d+\))?(?:\.gz|\.bin)?$|[-_. ]", "", name)


def _home(path: str) -> str:
    """A file's folder. Some unzippers put each file in one more folder, of its own name."""
    folder = os.path.dirname(path)
    return os.path.dirname(folder) if _key(folder) == _key(path) else folder


def _labels_beside(images: str) -> str | None:
    key = _key(images)
    wanted = re.sub(r"idx\d", "idx1", key.replace("image", "label"))
    folder = _home(images)
    for entry in sorted(tf.io.gfile.listdir(folder or ".")):
        path = os.path.join(folder, entry.rstrip("/"))
        if wanted == key or entry.startswith(".") or _key(path) != wanted:
            continue
        if not tf.io.gfile.isdir(path):
            return path
        for inner in sorted(tf.io.gfile.listdir(path)):
            if not inner.startswith(".") and _key(inner) == wanted:
                return os.path.join(path, inner)
    return None


def _is_magic(magic: bytes) -> bool:
    known = (*_INTEGER_TYPES, *_FLOAT_TYPES)
    return len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in known and 1 <= magic[3] <= 4


def _header(file: BinaryIO, path: str) -> tuple[int, list[int]]:
    magic = _read(file, 4, path)
    if not _is_magic(magic):
        raise DataError(f"{path}: is not an IDX file; {_AGAIN}")
    return magic[2], np.frombuffer(_read(file, 4 * magic[3], path), ">u4").tolist()


def _image_dimensions(file: BinaryIO, path: str) -> list[int]:
    """[count, height, width, channels]"""
    code, dimensions = _header(file, path)
    if len(dimensions) == 3:
        dimensions.append(1)
    if len(dimensions) != 4 or dimensions[3] > 4:
        raise DataError(
            f"{path}: holds an array of shape {dimensions}, not [images, height, width] or "
            "[images, height, width, channels]; name the images file"
        )
    if code != 0x08:
        raise DataError(f"{path}: its pixels are not unsigned bytes; save them as 0 to 255")
    if 0 in dimensions:
        raise DataError(f"{path}: holds no images; {_AGAIN}")
    if dimensions[1] * dimensions[2] > MAX_PIXELS:
        raise DataError(f"{path}: its images have more than {MAX_PIXELS:,} pixels; shrink them")
    return dimensions


def _read_up_to(file: BinaryIO, size: int, path: str) -> bytes:
    try:
        return file.read(size)
    except compression.FAULTS as error:
        raise DataError(f"{path}: is damaged or cut short ({error}); {_AGAIN}") from error


def _read(file: BinaryIO, size: int, path: str) -> bytes:
    data = _read_up_to(file, size, path)
    if len(data) < size:
        raise DataError(f"{path}: is cut short; {_AGAIN}")
    return data


def _require_end(file: BinaryIO, path: str) -> None:
    if _read_up_to(file, 1, path):  # reaching the end also checks gzip's checksum
        raise DataError(f"{path}: holds more data than its header says; {_AGAIN}")

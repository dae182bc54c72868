"""Images as a Python program holds them: files' bytes, paths, arrays and Pillow's images."""

import io
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.images import vetting
from input_fns.sources.images.decode import encode_png, encode_pngs
from input_fns.sources.images.folder import MAX_FILE_BYTES
from input_fns.sources.images.picture import Picture
from input_fns.sources.source import Rows
from input_fns.sources.tables.names import Names

_BLOCK_BYTES = 8 << 20
_BLOCK_FILES = 256
_KEYS = ("image", "image_bytes")
_PNG_MODES = ("1", "L", "LA", "I;16", "RGB", "RGBA")
# Vetting changes the process's warning filters for a moment.
_vetting = threading.Lock()


def read(rows: Iterable[tuple[str, Any]], name: str) -> Iterator[Rows]:
    """Each row comes with the words by which a message names it."""
    block: dict[str, Picture] = {}
    for where, row in rows:
        picture = _picture(row, where)
        block[picture.path] = picture
        size = sum(len(one.data) for one in block.values())
        if len(block) == _BLOCK_FILES or size >= _BLOCK_BYTES:
            yield Rows({name: _vetted(block)})
            block = {}
    if block:
        yield Rows({name: _vetted(block)})


def _vetted(pictures: Mapping[str, Picture]) -> list[bytes]:
    with _vetting:
        to_convert = vetting.vet(list(pictures), pictures.__getitem__).to_convert
        return [one.as_png() if one.path in to_convert else one.data for one in pictures.values()]


def _picture(row: Any, where: str) -> Picture:
    if isinstance(row, Mapping):
        by_name = {str(key): value for key, value in row.items()}
        key = Names(by_name).find(*_KEYS)
        if key is None:
            raise DataError(f"{where}: is a dict without the key 'image'")
        row = by_name[key]
    if isinstance(row, bytes | bytearray | memoryview):
        return Picture(where, bytes(row))
    if isinstance(row, str | os.PathLike):
        path = os.path.expanduser(os.fsdecode(row))
        return Picture(f"{where}: {path}", _content(path, where))
    if isinstance(row, io.IOBase):
        return _picture(row.read(), where)
    if isinstance(row, Image.Image):
        upright = ImageOps.exif_transpose(row) or row
        is_plain = upright.mode in _PNG_MODES
        return Picture(where, encode_png(upright if is_plain else upright.convert("RGBA")))
    return Picture(where, encode_pngs(_pixels(row, where)[np.newaxis])[0])


def _content(path: str, where: str) -> bytes:
    if len(path) > 1024 or not path.isprintable() or not path:
        raise DataError(f"{where}: is a string but no path; give an image's content as bytes")
    try:
        if not tf.io.gfile.exists(path):
            raise DataError(f"{where}: {path}: no such file; {files.suggest_path(path)}")
        stat = tf.io.gfile.stat(path)
        if stat.is_directory or stat.length > MAX_FILE_BYTES:
            raise DataError(
                f"{where}: {path}: must be a file of {MAX_FILE_BYTES >> 20} MiB at most"
            )
        with tf.io.gfile.GFile(path, "rb") as file:
            return bytes(file.read())
    except tf.errors.OpError as error:
        raise DataError(f"{where}: {path}: cannot be read ({error.message})") from error


def _pixels(row: Any, where: str) -> np.ndarray:
    try:
        pixels = np.asarray(row)
    except ValueError:
        raise DataError(f"{where}: its lines of pixels have unequal lengths") from None
    if pixels.dtype.kind not in "iuf":
        raise DataError(f"{where}: must be an image: a file's bytes, a path, or an array of pixels")
    shaped = pixels[..., np.newaxis] if pixels.ndim == 2 else pixels
    if shaped.ndim != 3 or not pixels.size or shaped.shape[-1] > 4:
        raise DataError(
            f"{where}: has the shape {list(pixels.shape)}, but an image is [height, width] or "
            "[height, width, channels], and predict takes a list of images"
        )
    # Floats may run to 1 or to 255, and a dark image does not tell which.
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() > 255:
        raise DataError(f"{where}: pixels must be integers from 0 to 255; convert them to uint8")
    return shaped.astype(np.uint8)

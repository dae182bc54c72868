"""Images as a Python program holds them: files' bytes, paths, arrays and Pillow's images."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.images import vetting
from input_fns.sources.images.decode import encode_png, encode_pngs
from input_fns.sources.images.picture import MAX_FILE_BYTES, Picture
from input_fns.sources.names import NameIndex
from input_fns.sources.source import Rows
from input_fns.sources.stream import batched

_BLOCK_BYTES = 8 << 20
_BLOCK_FILES = 256
_KEYS = ("image", "image_bytes")
_PNG_MODES = ("1", "L", "LA", "I;16", "RGB", "RGBA")


def read(rows: Iterable[tuple[str, Any]], name: str) -> Iterator[Rows]:
    """Each row comes with the words by which a message names it."""
    pictures = (_picture(row, where) for where, row in rows)
    for block in batched(pictures, _BLOCK_FILES, lambda one: len(one.data), _BLOCK_BYTES):
        yield Rows({name: vetting.encoded(block)})


def _picture(row: Any, where: str) -> Picture:
    if isinstance(row, Mapping):
        by_name = {str(key): value for key, value in row.items()}
        key = NameIndex(by_name).find(*_KEYS)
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
    where = f"{where}: {path}"
    with files.read_errors(where):
        if not tf.io.gfile.exists(path):
            raise DataError(f"{where}: no such file; {files.suggest_path(path)}")
        stat = tf.io.gfile.stat(path)
        if stat.is_directory or stat.length > MAX_FILE_BYTES:
            raise DataError(f"{where}: must be a file of {MAX_FILE_BYTES >> 20} MiB at most")
        return files.read_bytes(path)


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

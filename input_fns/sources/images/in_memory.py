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
from input_fns.sources.images.picture import MAX_FILE_BYTES, Picture, deep_as_png, is_deep
from input_fns.sources.names import NameIndex
from input_fns.sources.source import Column, Rows, Shading
from input_fns.sources.stream import batched

_BLOCK_BYTES = 8 << 20
_BLOCK_FILES = 256
_KEYS = ("image", "image_bytes")
_PNG_MODES = ("1", "L", "LA", "RGB", "RGBA")


def read(rows: Iterable[tuple[str, Any]], column: Column) -> Iterator[Rows]:
    """Each row comes with the words by which a message names it."""
    pictures = (_picture(row, where, column.shading) for where, row in rows)
    for block in batched(pictures, _BLOCK_FILES, lambda one: len(one.data), _BLOCK_BYTES):
        yield Rows({column.name: vetting.encoded(block, column.shading)})


def _picture(row: Any, where: str, shading: Shading) -> Picture:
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
        return _picture(row.read(), where, shading)
    if isinstance(row, Image.Image):
        return Picture(where, _of_pillow(row, where, shading))
    return Picture(where, _of_array(row, where, shading))


def _of_pillow(image: Image.Image, where: str, shading: Shading) -> bytes:
    is_unread = getattr(image, "tile", None) and getattr(image, "filename", "") and not image.tell()
    if shading.value_range and is_unread:  # Pillow would keep only 8 bits of each colour
        return _content(os.fsdecode(vars(image)["filename"]), where)
    upright = ImageOps.exif_transpose(image) or image
    if is_deep(upright) and (shading.value_range or upright.mode == "I;16"):
        return deep_as_png(where, np.atleast_3d(np.asarray(upright)), shading)
    return encode_png(upright if upright.mode in _PNG_MODES else upright.convert("RGBA"))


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


def _of_array(row: Any, where: str, shading: Shading) -> bytes:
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
    if shading.value_range and pixels.dtype != np.uint8:
        return deep_as_png(where, shaped, shading)
    # Floats may run to 1 or to 255, and a dark image does not tell which.
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() > 255:
        raise DataError(f"{where}: pixels must be integers from 0 to 255; convert them to uint8")
    return encode_pngs(shaped.astype(np.uint8)[np.newaxis])[0]

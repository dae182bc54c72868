"""One image file, through Pillow: its size, its values, its faults and a PNG of it."""

import contextlib
import functools
import io
import warnings
from collections.abc import Collection, Iterator

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps, JpegImagePlugin

from input_fns.errors import DataError
from input_fns.sources.images import tiff
from input_fns.sources.images.decode import encode_png, encode_pngs
from input_fns.sources.images.exif import ORIENTATION_TAG
from input_fns.sources.images.file_types import (
    DAMAGED,
    HEAD_BYTES,
    IN_ICLOUD,
    image_format,
    is_readable,
)
from input_fns.sources.images.formats import MAX_JPEG_PIXELS, MAX_PIXELS, PNG_BITS_AT, in_8_bits
from input_fns.sources.source import Shading

MAX_FILE_BYTES = 512 << 20
REPLACE = "replace it or remove it"
_TOO_LARGE = (
    f"the limit is {MAX_PIXELS:,} pixels, or {MAX_JPEG_PIXELS:,} for a JPEG; shrink it or remove it"
)


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def deep_as_png(where: str, samples: np.ndarray, shading: Shading) -> bytes:
    """[H, W, 1 to 4] of more than 8 bits, as the graph would read a 16-bit PNG of them."""
    fits = samples.dtype.kind != "f" and samples.min() >= 0 and samples.max() <= 0xFFFF
    if not fits and not shading.value_range:
        raise DataError(
            f"{where}: has 32 bits a channel or negative values, unlike the training images; "
            "save it with 8 bits"
        )
    pixels = in_8_bits(tf.constant(samples.astype(np.float32)), shading.value_range)
    return encode_pngs(pixels.numpy()[np.newaxis])[0]


class Picture:
    """Every fault is a `DataError` that names the file."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.format = image_format(path, data[:HEAD_BYTES])

    @property
    def memory(self) -> int:
        """The bytes that it holds on to, once it has been opened."""
        return len(self.data) + (0 if self._deep_tiff is None else self._deep_tiff.nbytes)

    def upright_size(self) -> tuple[int, int]:
        """(height, width)"""
        if (samples := self._deep_tiff) is not None:
            return samples.shape[0], samples.shape[1]
        with self._open() as image:
            width, height = image.size
            is_turned = _orientation(image) in (5, 6, 7, 8)
        return (width, height) if is_turned else (height, width)

    def area(self) -> int:
        """In pixels, from its header alone."""
        with self._open() as image:
            return image.width * image.height

    def needs_shading(self) -> bool:
        """Whether it has more than 8 bits a channel, or may have transparent pixels."""
        if self.format == "JPEG":
            return False
        if self._is_deep_png or self._deep_tiff is not None:
            return True
        with self._open() as image:
            return is_deep(image) or image.has_transparency_data

    def is_grey(self) -> bool:
        pixels = self.samples()
        if pixels.shape[-1] < 3:
            return True
        is_coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 1] != pixels[..., 2])
        return not np.any(is_coloured & (pixels[..., 3:] > 0).all(axis=-1))

    def samples(self) -> np.ndarray:
        """[H, W, 1 to 4] with all their bits, for statistics. A large JPEG comes out smaller."""
        if self._is_deep_png:  # of which Pillow keeps only 8 bits, unless it is grey
            with contextlib.suppress(tf.errors.OpError):
                return np.asarray(tf.io.decode_png(self.data, 4, tf.uint16))
        if self._deep_tiff is not None:
            return self._deep_tiff
        with self._open() as image:
            image.draft(None, (256, 256))
            is_plain = is_deep(image) or (image.mode == "L" and not image.has_transparency_data)
            return np.atleast_3d(np.asarray(image if is_plain else image.convert("RGBA")))

    def require_whole(self) -> None:
        if self._deep_tiff is not None:
            return
        with self._open() as image:
            image.verify()  # a PNG's checksums
        with self._open() as image:
            image.draft(None, (1, 1))
            image.load()

    def encoded(self, to_convert: Collection[str], shading: Shading) -> bytes:
        """The file as it is or, if it is one to convert, as an upright PNG of 8 bits a channel."""
        if self.path not in to_convert:
            return self.data
        if self._deep_tiff is not None:
            return deep_as_png(self.path, self._deep_tiff, shading)
        with self._open() as stored:
            image = ImageOps.exif_transpose(stored) or stored
            if is_deep(image):
                return deep_as_png(self.path, np.atleast_3d(np.asarray(image)), shading)
            if image.mode != "L":
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            return encode_png(image)

    @property
    def _is_deep_png(self) -> bool:
        return self.format == "PNG" and self.data[PNG_BITS_AT : PNG_BITS_AT + 1] == b"\x10"

    @functools.cached_property
    def _deep_tiff(self) -> np.ndarray | None:
        with self._naming_faults():
            return tiff.deep_samples(self.path, self.data) if self.format == "TIFF" else None

    @contextlib.contextmanager
    def _open(self) -> Iterator[Image.Image]:
        if not is_readable(self.format):
            raise DataError(f"{self.path}: {self._why_unreadable()}")
        file = io.BytesIO(self.data)
        with self._naming_faults(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd metadata, and of sizes checked here
            image: Image.Image
            if self.format == "JPEG":  # `Image.open` refuses the photos of the newest phones
                image, limit = JpegImagePlugin.JpegImageFile(file), MAX_JPEG_PIXELS
            else:
                image, limit = Image.open(file, formats=[str(self.format)]), MAX_PIXELS
            if image.width * image.height > limit:
                raise Image.DecompressionBombError
            yield image

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except Image.DecompressionBombError as error:
            raise DataError(f"{self.path}: is too large: {_TOO_LARGE}") from error
        except Exception as error:  # Pillow's plugins raise a dozen types
            or_odd = ", or has more than 4 bands" if self.format == "TIFF" else ""
            raise DataError(
                f"{self.path}: this {self.format} file is damaged or cut short{or_odd}; {REPLACE}"
            ) from error

    def _why_unreadable(self) -> str:
        if not self.data:
            return f"is empty; {REPLACE}"
        if self.format == IN_ICLOUD:
            return "stands for an image that is still in iCloud; download it first"
        if self.data.startswith(b"version https://git-lfs"):
            return "is a Git LFS pointer, not the image; run 'git lfs pull'"
        if self.format in (None, DAMAGED):
            return f"is not an image, or its start is damaged; {REPLACE}"
        return f"{self.format} images cannot be read; convert it to JPEG or PNG"


def _orientation(image: Image.Image) -> object:
    tags = Image.Exif()
    try:
        tags.load(image.info.get("exif", b""))
        return tags.get(ORIENTATION_TAG)
    except Exception:  # damaged metadata does not spoil the picture
        return None

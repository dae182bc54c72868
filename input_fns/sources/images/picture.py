"""One image file: its format, and through Pillow its size, its faults and a PNG of it."""

import contextlib
import io
import os
import re
import warnings
from collections.abc import Collection, Iterator

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin

from input_fns.errors import DataError
from input_fns.sources.images.decode import encode_png
from input_fns.sources.images.exif import ORIENTATION_TAG
from input_fns.sources.images.formats import MAX_JPEG_PIXELS, MAX_PIXELS

HEAD_BYTES = 64
MAX_FILE_BYTES = 512 << 20
GRAPH_FORMATS = ("PNG", "JPEG", "GIF", "BMP")
PILLOW_FORMATS = ("WEBP", "TIFF", "AVIF", "PPM", "JPEG2000")
DAMAGED = "damaged"
IN_ICLOUD = "iCloud placeholder"

_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:avi[fs]|mif1.{4,20}avif)",
    "PPM": rb"P[1-6]\s+(?:#|\d+\s+\d+\s)",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "HEIC": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "Photoshop": rb"8BPS",
}
# Most raw files are TIFF on the outside, where Pillow would find only their thumbnail.
_RAW = re.compile(r"\.(?:arw|cr[23w]|dng|nef|nrw|orf|pef|raf|raw|rw2|srw)$")
_READABLE = re.compile(r"\.(?:a?png|jpe?g|jpe|jfif|gif|bmp|dib|webp|tiff?|avif|p[bgpn]m|jp2)$")
_UNREADABLE = re.compile(r"\.(hei[cf]|hif|jxl|psd|svgz?|tga|pcx|exr|hdr|dcm|dds|qoi|xcf|eps|wmf)$")
REPLACE = "replace it or remove it"
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")
_TOO_LARGE = (
    f"the limit is {MAX_PIXELS:,} pixels, or {MAX_JPEG_PIXELS:,} for a JPEG; shrink it or remove it"
)


def image_format(path: str, head: bytes) -> str | None:
    """From a file's first bytes. None if it neither is an image nor is named like one."""
    name = os.path.basename(path).lower()
    found = next((f for f, magic in _SIGNATURES.items() if re.match(magic, head, re.DOTALL)), None)
    if _RAW.search(name) and found in (None, "TIFF"):
        return "camera raw"
    if found:
        return found
    if name.endswith(".icloud") and image_format(name.removesuffix(".icloud"), b""):
        return IN_ICLOUD
    if _READABLE.search(name):
        return DAMAGED
    unreadable = _UNREADABLE.search(name)
    return unreadable[1].upper() if unreadable else None


def is_readable(found: str | None) -> bool:
    return found in GRAPH_FORMATS or found in PILLOW_FORMATS


class Picture:
    """Every fault is a `DataError` that names the file."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.format = image_format(path, data[:HEAD_BYTES])

    def upright_size(self) -> tuple[int, int]:
        """(height, width), from the header alone."""
        with self._open() as image:
            width, height = image.size
            is_turned = _orientation(image) in (5, 6, 7, 8)
        return (width, height) if is_turned else (height, width)

    def is_grey(self) -> bool:
        with self._open() as image:
            if image.mode in _GREY_MODES:
                return True
            image.draft(None, (256, 256))
            pixels = np.asarray(image.convert("RGBA"))
        is_coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 1] != pixels[..., 2])
        return not np.any(is_coloured & (pixels[..., 3] > 0))

    def require_whole(self) -> None:
        with self._open() as image:
            image.verify()  # a PNG's checksums
        with self._open() as image:
            image.draft(None, (1, 1))
            image.load()
            if image.mode in ("I", "F"):
                self._in_8_bits(image)

    def encoded(self, to_convert: Collection[str]) -> bytes:
        """The file as it is or, if it is one to convert, as an upright PNG of 8 bits a channel."""
        if self.path not in to_convert:
            return self.data
        with self._open() as stored:
            image = ImageOps.exif_transpose(stored) or stored
            if image.mode.startswith(("I", "F")):
                image = self._in_8_bits(image)
            if image.mode != "L":
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            return encode_png(image)

    def _in_8_bits(self, grey: Image.Image) -> Image.Image:
        values = np.asarray(grey)
        if grey.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise DataError(f"{self.path}: has 32 bits a channel; save it with 8 or 16")
        return Image.fromarray((values >> 8).astype(np.uint8))

    @contextlib.contextmanager
    def _open(self) -> Iterator[Image.Image]:
        if not is_readable(self.format):
            raise DataError(f"{self.path}: {self._why_unreadable()}")
        file = io.BytesIO(self.data)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of odd metadata, and of sizes checked here
                image: Image.Image
                if self.format == "JPEG":  # `Image.open` refuses the photos of the newest phones
                    image, limit = JpegImagePlugin.JpegImageFile(file), MAX_JPEG_PIXELS
                else:
                    image, limit = Image.open(file, formats=[str(self.format)]), MAX_PIXELS
                if image.width * image.height > limit:
                    raise Image.DecompressionBombError
                yield image
        except DataError:
            raise
        except Image.DecompressionBombError as error:
            raise DataError(f"{self.path}: is too large: {_TOO_LARGE}") from error
        except Exception as error:  # Pillow's plugins raise a dozen types
            raise DataError(
                f"{self.path}: this {self.format} file is damaged or cut short; {REPLACE}"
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

"""TIFFs of more than 8 bits a channel, which Pillow cuts to 8 if in colour, or cannot open."""

import functools
import importlib.util
import io
import logging
from typing import Any

import numpy as np
from PIL import Image

from input_fns.errors import DataError
from input_fns.sources.images import exif
from input_fns.sources.images.formats import MAX_PIXELS
from input_fns.sources.images.layout import log

_GREY_OR_RGB = (1, 2)  # values of the tag PhotometricInterpretation
_PREMULTIPLIED, _ALPHA = 1, 2  # and of ExtraSamples
_UNCOMPRESSED_OR_DEFLATED = (1, 8, 32946)  # and of Compression
# Of compressed grey files. Pillow cannot open the others, or garbles them without a word.
_FOR_PILLOW = ("<u2", ">u2", "<i2", "<i4", "<f4")
_INSTALL = "run pip install imagecodecs"


def deep_samples(path: str, data: bytes) -> np.ndarray | None:
    """The first page, upright, as [H, W, 1 to 4]. None for a file that is left to Pillow."""
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs each odd tag
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        is_plain = page.photometric in _GREY_OR_RGB and _PREMULTIPLIED not in page.extrasamples
        if page.dtype is None or page.dtype.itemsize == 1 or not is_plain:
            return None
        if page.samplesperpixel > 4 or page.imagedepth > 1 or page.dtype.kind == "c":
            return None
        if page.imagelength * page.imagewidth > MAX_PIXELS:
            raise Image.DecompressionBombError
        if not _has_codecs(page):
            if page.dtype == np.uint16 and page.samplesperpixel > 2:
                _warn_of_lost_bits()
            elif page.samplesperpixel > 1 or file.byteorder + page.dtype.str[1:] not in _FOR_PILLOW:
                raise DataError(f"{path}: this TIFF file's compression needs a library; {_INSTALL}")
            return None
        samples = page.asarray()
        samples = np.moveaxis(samples, page.axes.index("S"), -1) if "S" in page.axes else samples
        orientation = int(page.tags.valueof(exif.ORIENTATION_TAG, 1))
    samples = np.atleast_3d(samples)
    if page.extrasamples and page.extrasamples[-1] != _ALPHA:  # a further band, such as infrared
        samples = samples[..., : 3 if samples.shape[-1] >= 3 else 1]
    return exif.turn_upright(samples, orientation).numpy() if 1 < orientation <= 8 else samples


def _has_codecs(page: Any) -> bool:
    is_simple = page.compression in _UNCOMPRESSED_OR_DEFLATED and page.predictor <= 2
    is_whole_bytes = page.bitspersample % 8 == 0
    return (is_simple and is_whole_bytes) or importlib.util.find_spec("imagecodecs") is not None


@functools.cache
def _warn_of_lost_bits() -> None:
    log.warning(
        "compressed colour TIFFs keep only their highest 8 bits, so dark ones come out black; to "
        "read them whole, %s",
        _INSTALL,
    )

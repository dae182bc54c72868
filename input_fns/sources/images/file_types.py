"""Which kind of image a file is: by its first bytes, or else by its name."""

import io
import os
import re
import warnings

from PIL import Image

HEAD_BYTES = 4096
GRAPH_FORMATS = ("PNG", "JPEG", "GIF", "BMP")
PILLOW_FORMATS = ("WEBP", "TIFF", "AVIF", "PPM", "JPEG2000")
DAMAGED = "damaged"
IN_ICLOUD = "iCloud placeholder"

# Pillow does not know these, and takes some HEIC files for AVIF.
_UNKNOWN_TO_PILLOW = {
    "HEIC": rb"....ftyp(?:he[iv][cxms]|m[is]f1(?!.{4,20}avi[fs]))",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
}
# Most raw files are TIFF on the outside, where Pillow would find only their thumbnail.
_RAW = re.compile(r"\.(?:arw|cr[23w]|dng|nef|nrw|orf|pef|raf|raw|rw2|srw)$")
_READABLE = re.compile(r"\.(?:a?png|jpe?g|jpe|jfif|gif|bmp|dib|webp|tiff?|avif|p[bgpn]m|jp2)$")
_UNREADABLE = re.compile(r"\.(hei[cf]|hif|jxl|psd|svgz?|tga|pcx|exr|hdr|dcm|dds|qoi|xcf|eps|wmf)$")


def image_format(path: str, head: bytes) -> str | None:
    """None if the file neither is an image nor is named like one."""
    name, found = os.path.basename(path).lower(), _by_content(head)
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


def _by_content(head: bytes) -> str | None:
    for name, magic in _UNKNOWN_TO_PILLOW.items():
        if re.match(magic, head, re.DOTALL):
            return name
    Image.init()
    for name in (*GRAPH_FORMATS, *PILLOW_FORMATS, "PSD"):
        _, accepts = Image.OPEN.get(name, (None, None))
        if accepts and accepts(head) and (name not in ("BMP", "PPM") or _opens(head, name)):
            return name
    return None


def _opens(head: bytes, name: str) -> bool:
    """For signatures of two letters, with which a text may start too."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Image.open(io.BytesIO(head), formats=[name]).mode != "F"  # a map of depths
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False

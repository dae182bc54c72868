"""Telling from a file's first bytes whether it is an image, and of which format."""

import os
import re

HEAD_BYTES = 64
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


def image_format(path: str, head: bytes) -> str | None:
    """None for a file that neither is an image nor is named like one."""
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

"""Made-up images, and what Pillow sees in a file."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageOps

from input_fns.sources.source import ColumnSpec

IMAGES = ColumnSpec(("image",))
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100)


def noise(height=6, width=10, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def picture(mode="RGB", height=6, width=10, seed=0):
    image = Image.fromarray(noise(height, width, 4, seed))
    return image.convert(mode) if mode.endswith("A") else image.convert("RGB").convert(mode)


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags[0x010F] = "A made-up camera"
    tags[0x0112] = orientation
    return tags.tobytes()


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def raw_png(width, height, bits, colour_type, rows, extra=b""):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = png_chunk(b"IHDR", header) + extra + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def raw_bmp(width, height, bits, data, palette=b"", compression=0, masks=()):
    size = 108 if masks else 40
    fields = (size, width, height, 1, bits, compression, len(data), 0, 0, len(palette) // 4, 0)
    header = struct.pack("<IiiHHIIiiII", *fields) + struct.pack(f"<{len(masks)}I", *masks)
    offset = 14 + size + len(palette)
    start = b"BM" + struct.pack("<III", offset + len(data), 0, offset)
    return start + header.ljust(size, b"\0") + palette + data


def as_pillow_sees(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image).convert("RGB"))

"""Images, from arrays or from files, as pixels of the size that a network takes."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.clients.cells import Columns


def fitted_pixels(
    columns: Columns,
    *,
    column: str,
    shape: Sequence[int],
    background: int,
    value_range: Sequence[float],
    resizing: Mapping[str, Any] | None,
) -> Columns:
    """`pixels` are levels from 0 to 255, upright, and grey or red, green and blue.

    An image of another size is stretched with an antialiased triangle kernel. If `resizing` is
    set, it is brought to that `side` with that `kernel` instead, and its middle is cut out.
    """
    found = []
    for image in columns[column]:
        is_file = isinstance(image, str | bytes | os.PathLike)
        pixels = np.atleast_3d(decoded(image, max(shape)) if is_file else image)
        if (value_range or is_file) and pixels.dtype != np.uint8:
            black, white = value_range or (0, 65536)
            levels = (pixels.astype(np.float32) - black) * (256 / (white - black))
            pixels = np.clip(np.nan_to_num(levels), 0, 255).astype(np.uint8)
        if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
            raise ValueError("pixels must be integers from 0 to 255; convert them to uint8")
        pixels = pixels.astype(np.float32)
        if pixels.shape[2] in (2, 4):
            ink = (background - pixels[..., :-1]) * (pixels[..., -1:] / 255)
            pixels = background - np.floor(ink + 0.5)
        if pixels.shape[2] > shape[2]:
            luma = pixels.astype(int) @ [[19595], [38470], [7471]]
            pixels = ((luma + 32768) // 65536).astype(np.float32)
        found.append(np.broadcast_to(resized(pixels, shape[:2], resizing), shape))
    return {"pixels": np.stack(found)}


def decoded(file: Any, side: int) -> np.ndarray:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise ValueError("an image file needs Pillow; install it, or give arrays") from None
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        ratio = max(r for r in (1, 2, 4, 8) if r == 1 or min(image.size) >= 2 * side * r)
        image.draft(None, (image.width // ratio, image.height // ratio))  # of a large JPEG
        upright = ImageOps.exif_transpose(image)
        return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGBA"))


def resized(pixels: np.ndarray, size: Sequence[int], how: Mapping[str, Any] | None) -> np.ndarray:
    given = np.array(pixels.shape[:2])
    if how is None:
        for axis in (0, 1):
            scale = np.float32(size[axis]) / np.float32(given[axis])
            pixels = resampled(pixels, axis, size[axis], scale, 0, "triangle")
        return np.floor(pixels + 0.5)
    whole = given * how["side"] // (given.min() if how["keeps_aspect"] else given)
    for axis in (1, 0):
        scale, skipped = np.float32(whole[axis] / given[axis]), int(whole[axis] - size[axis]) // 2
        pixels = resampled(pixels, axis, size[axis], scale, skipped, how["kernel"])
        pixels = np.floor(np.clip(pixels + 0.5, 0, 255))
    return pixels


def resampled(
    pixels: np.ndarray, axis: int, size: int, scale: np.float32, skipped: int, kernel: str
) -> np.ndarray:
    """In float32 and in TensorFlow's order, so that a level at exactly a half rounds alike."""
    lines, step = np.moveaxis(pixels, axis, 0), np.float32(1 / float(scale))
    radius, spread = {"triangle": 1, "keyscubic": 2, "lanczos3": 3}[kernel], np.maximum(step, 1)
    centres = (np.arange(size, dtype=np.float32) + 0.5) * step + step * np.float32(skipped)
    firsts = np.ceil(centres - radius * spread - 0.5).clip(0)
    places = firsts + np.arange(2 * int(np.ceil(radius * spread)) + 1, dtype=np.float32)[:, None]
    x = np.abs((places + 0.5 - centres) * (np.float32(1) / spread))
    weights = {
        "triangle": 1 - x,
        "keyscubic": np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - x / 2) * x - 4) * x + 2),
        "lanczos3": np.sinc(x) * np.sinc(x / 3),
    }[kernel] * ((x < radius) & (places < len(lines)))
    weights *= 1 / sum(weights)
    taken = (lines[one.astype(int).clip(max=len(lines) - 1)] for one in places)
    total = sum(one * weight[:, None, None] for one, weight in zip(taken, weights, strict=True))
    return np.moveaxis(np.asarray(total), 0, axis)

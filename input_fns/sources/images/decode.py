"""Images as a network's input. Training and the export share these ops, so they cannot drift."""

import dataclasses
import functools
import io
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from PIL import Image

from input_fns.sources.images import exif, formats, libjpeg
from input_fns.sources.source import Shading

_LUMA = (19595, 38470, 7471)  # ITU-R 601, in 65536ths
_PLAIN = Shading()


@dataclasses.dataclass(frozen=True)
class Resizing:
    """As Transformers' image processors do it with Pillow: to `side`, and then a central crop."""

    kernel: str  # as TensorFlow's ScaleAndTranslate names it
    side: int
    keeps_aspect: bool  # if so, it is the shorter side that becomes `side`

    def __call__(self, pixels: tf.Tensor, height: int, width: int) -> tf.Tensor:
        """uint8 [B, H, W, C]. Only the crop is computed, so a long thin image costs no more."""
        given = tf.shape(pixels, tf.int64)[1:3]
        whole = given * self.side // (tf.reduce_min(given) if self.keeps_aspect else given)
        scale = tf.cast(whole / given, tf.float32)
        shift = -tf.cast((whole - [height, width]) // 2, tf.float32)
        # Pillow resizes the rows, rounds, and then resizes the columns.
        for size, axis in (([tf.shape(pixels)[1], width], 1), ([height, width], 0)):
            is_resized = [axis == 0, axis == 1]
            resized = tf.raw_ops.ScaleAndTranslate(
                images=pixels,
                size=size,
                scale=tf.where(is_resized, scale, 1.0),
                translation=tf.where(is_resized, shift, 0.0),
                kernel_type=self.kernel,
            )
            pixels = tf.cast(tf.clip_by_value(resized + 0.5, 0, 255), tf.uint8)
        return pixels


def decode_images(
    encoded: tf.Tensor | Sequence[bytes],
    shape: Sequence[int],
    shading: Shading = _PLAIN,
    resizing: Resizing | None = None,
) -> tf.Tensor:
    """string [B] of PNG, JPEG, GIF or BMP files -> uint8 [B, height, width, channels].

    Each image is shaded, turned upright and brought to `shape`, of 1 or 3 channels. Without
    `resizing` it is stretched.
    """
    files = tf.convert_to_tensor(encoded, tf.string)
    if not tf.executing_eagerly():
        return _decode(files, tuple(shape), shading, resizing)
    with libjpeg.caught_warnings():
        return traced_decoder(tuple(shape), shading, resizing)(files)


def fit_pixels(
    pixels: tf.Tensor | np.ndarray,
    shape: Sequence[int],
    shading: Shading = _PLAIN,
    resizing: Resizing | None = None,
) -> tf.Tensor:
    """uint8 [B, H, W, 1 to 4] -> exactly what `decode_images` gives for PNGs of these pixels."""
    height, width, channels = shape
    pixels = tf.convert_to_tensor(pixels, tf.uint8)
    if pixels.shape[-1] in (2, 4):
        pixels = formats.on_background(pixels, shading.background)
    if (pixels.shape[-1], channels) == (3, 1):
        luma = tf.reduce_sum(tf.cast(pixels, tf.int32) * _LUMA, axis=-1, keepdims=True)
        pixels = tf.cast((luma + 32768) // 65536, tf.uint8)
    elif (pixels.shape[-1], channels) == (1, 3):
        pixels = tf.tile(pixels, [1, 1, 1, 3])
    if resizing:
        pixels = resizing(pixels, height, width)
    elif pixels.shape[1:3].as_list() != [height, width]:
        resized = tf.image.resize(pixels, (height, width), antialias=True)
        pixels = tf.cast(resized + 0.5, tf.uint8)
    return tf.ensure_shape(pixels, [None, height, width, channels])


def encode_pngs(pixels: np.ndarray) -> list[bytes]:
    """uint8 [B, H, W, 1 to 4] -> B PNG files."""
    images = np.asarray(pixels)
    return [encode_png(Image.fromarray(x[..., 0] if x.shape[-1] == 1 else x)) for x in images]


def encode_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1, icc_profile=None)
    return file.getvalue()


@functools.lru_cache(maxsize=16)
def traced_decoder(
    shape: tuple[int, ...], shading: Shading = _PLAIN, resizing: Resizing | None = None
) -> Callable[[tf.Tensor], tf.Tensor]:
    """`decode_images` as one graph function; op by op, it would take milliseconds an image."""
    signature = [tf.TensorSpec([None], tf.string)]
    decode = functools.partial(_decode, shape=shape, shading=shading, resizing=resizing)
    return tf.function(lambda files: decode(files), signature, autograph=False)


def _decode(
    files: tf.Tensor, shape: tuple[int, ...], shading: Shading, resizing: Resizing | None
) -> tf.Tensor:
    @tf.autograph.experimental.do_not_convert  # `map_fn` would take seconds to rewrite it
    def decode_one(image: tuple[tf.Tensor, tf.Tensor, tf.Tensor]) -> tf.Tensor:
        file, kind, orientation = image
        pixels = formats.decode_rgb(file, kind, max(shape[:2]), shading)
        pixels = exif.turn_upright(pixels, orientation)
        return fit_pixels(tf.ensure_shape(pixels, [None, None, 3])[None], shape, resizing=resizing)[
            0
        ]

    with tf.name_scope("decode_images"):
        files = tf.ensure_shape(files, [None])
        return tf.map_fn(
            decode_one,
            (files, formats.identify(files), exif.orientations(files)),
            fn_output_signature=tf.TensorSpec(shape, tf.uint8),
            parallel_iterations=4,  # bounds the memory that full-size images take
        )

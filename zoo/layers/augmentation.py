"""Random shifts, rotations, zooms and mirror images, drawn anew for each example."""

import dataclasses
import math

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.hparams import HParams
from zoo.hparams.validation import BelowOne
from zoo.layers.randomness import step_key


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugmentationHParams(HParams):
    augment: bool = False
    max_shift: BelowOne = 0.08
    max_rotation: float = 10.0
    max_zoom: BelowOne = 0.1
    flip: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.max_rotation <= 180:
            raise ZooError(f"max_rotation must be from 0 to 180 degrees, not {self.max_rotation}")

    def augmented(self, images: tf.Tensor) -> tf.Tensor:
        if not self.augment:
            return images
        return augment(
            images,
            shift=self.max_shift,
            rotation=self.max_rotation,
            zoom=self.max_zoom,
            flip=self.flip,
        )


def augment(
    images: tf.Tensor, *, shift: float, rotation: float, zoom: float, flip: bool
) -> tf.Tensor:
    """[B, H, W, C] -> the same. `shift` and `zoom` are fractions, and `rotation` is in degrees."""
    height, width = images.shape[1:3]
    draws = tf.random.stateless_uniform([5, tf.shape(images)[0]], step_key("augment"), -1.0, 1.0)
    across, down, turn, grow, side = tf.unstack(draws)
    angle, scale = turn * math.radians(rotation), 1 + grow * zoom
    mirror = tf.where(side < 0, -1.0, 1.0) if flip else 1.0
    cos, sin = scale * tf.cos(angle), scale * tf.sin(angle)

    # The output's pixel (x, y) shows the input's (a x + b y + c, d x + e y + f).
    a, b, d, e = mirror * cos, -sin, mirror * sin, cos
    x, y = (width - 1) / 2, (height - 1) / 2
    c = x - a * x - b * y + across * shift * width
    f = y - d * x - e * y + down * shift * height
    moved = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([a, b, c, d, e, f, tf.zeros_like(a), tf.zeros_like(a)], axis=1),
        output_shape=[height, width],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )
    return tf.ensure_shape(moved, images.shape)

"""Dropout."""

from typing import NamedTuple

import tensorflow as tf

from zoo.kernels import library


class Mask(NamedTuple):
    """A value is kept, and multiplied by `scale`, if its 16-bit draw reaches `threshold`."""

    seed: tf.Tensor
    threshold: int
    scale: float


def mask_inputs(mask: Mask | None) -> list[tf.Tensor | float]:
    seed, threshold, scale = mask or (tf.zeros([2], tf.int64), -(2**15), 1.0)
    return [*tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed), threshold, scale]


def dropout(x: tf.Tensor, mask: Mask) -> tf.Tensor:
    return library.shaped(library.ops().zoo_dropout(x, *mask_inputs(mask)), x.shape)


@tf.RegisterGradient("ZooDropout")
def _gradients(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return library.gradients_of_first(op, library.ops().zoo_dropout(upstream, *op.inputs[1:]))

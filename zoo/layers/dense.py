"""A fully connected layer."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from zoo.kernels.product import matmul
from zoo.layers.variables import Initializer, constant, glorot, variable


def dense(
    x: tf.Tensor | Sequence[tf.Tensor],
    units: int,
    name: str,
    *,
    bias: bool = True,
    initializer: Initializer = glorot,
) -> tf.Tensor:
    """[B, inputs] -> [B, units].

    Several inputs count as one, side by side; a gradient is then found only for those that need it.
    """
    parts = x if isinstance(x, Sequence) else [x]
    widths, dtype = [part.shape[-1] for part in parts], parts[0].dtype
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [sum(widths), units], initializer), dtype)
        kernels = tf.split(kernel, widths) if len(parts) > 1 else [kernel]
        offset = tf.cast(variable("bias", [units], constant(0.0)), dtype) if bias else None
        first = matmul(parts[0], kernels[0], offset)
        return functools.reduce(tf.add, map(matmul, parts[1:], kernels[1:]), first)

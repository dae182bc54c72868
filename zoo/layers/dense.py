"""A fully connected layer."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from zoo.kernels.bins import Binned
from zoo.kernels.product import matmul
from zoo.layers.variables import Initializer, constant, glorot, variable


def dense(
    x: tf.Tensor | Sequence[tf.Tensor | Binned],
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
    tensors = [part.values if isinstance(part, Binned) else part for part in parts]
    widths, dtype = [tensor.shape[-1] for tensor in tensors], tensors[0].dtype
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [sum(widths), units], initializer), dtype)
        kernels = tf.split(kernel, widths) if len(parts) > 1 else [kernel]
        offset = tf.cast(variable("bias", [units], constant(0.0)), dtype) if bias else None
        offsets = [*[None] * (len(parts) - 1), offset]
        return functools.reduce(tf.add, map(_product, parts, kernels, offsets))


def _product(x: tf.Tensor | Binned, kernel: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
    if not isinstance(x, Binned):
        return matmul(x, kernel, bias)
    return x.times(kernel) if bias is None else tf.nn.bias_add(x.times(kernel), bias)

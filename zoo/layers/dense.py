"""A fully connected layer."""

import tensorflow as tf

from zoo.kernels.product import matmul
from zoo.layers.variables import Initializer, constant, glorot, variable


def dense(
    x: tf.Tensor, units: int, name: str, *, bias: bool = True, initializer: Initializer = glorot
) -> tf.Tensor:
    """[B, inputs] -> [B, units]."""
    return matmul(x, *dense_weights(x.shape[-1], units, x.dtype, name, bias, initializer))


def dense_weights(
    inputs: int, units: int, dtype: tf.DType, name: str, bias: bool, initializer: Initializer
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """The kernel and the bias."""
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [inputs, units], initializer), dtype)
        return kernel, tf.cast(variable("bias", [units], constant(0.0)), dtype) if bias else None

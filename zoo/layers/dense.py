"""A fully connected layer."""

import tensorflow as tf

from zoo.layers.variables import Initializer, constant, glorot, variable


def dense(
    x: tf.Tensor, units: int, name: str, *, bias: bool = True, initializer: Initializer = glorot
) -> tf.Tensor:
    """[B, inputs] -> [B, units]."""
    with tf.compat.v1.variable_scope(name):
        y = tf.matmul(x, tf.cast(variable("kernel", [x.shape[-1], units], initializer), x.dtype))
        if not bias:
            return y
        return tf.nn.bias_add(y, tf.cast(variable("bias", [units], constant(0.0)), x.dtype))

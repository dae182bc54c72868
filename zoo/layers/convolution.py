"""Two-dimensional convolution and pooling, channels last."""

import tensorflow as tf

from zoo.layers.variables import constant, glorot, variable


def convolution(x: tf.Tensor, filters: int, size: int, name: str) -> tf.Tensor:
    """[B, H, W, channels] -> [B, H, W, filters]."""
    with tf.compat.v1.variable_scope(name):
        kernel = variable("kernel", [size, size, x.shape[-1], filters], glorot)
        bias = variable("bias", [filters], constant(0.0))
        y = tf.nn.conv2d(x, tf.cast(kernel, x.dtype), strides=1, padding="SAME")
        return tf.nn.bias_add(y, tf.cast(bias, x.dtype))


def max_pool(x: tf.Tensor, size: int) -> tf.Tensor:
    return tf.nn.max_pool2d(x, size, strides=size, padding="SAME")

"""Two-dimensional convolution and pooling, channels last."""

import tensorflow as tf

from zoo.layers import fourier_convolution
from zoo.layers.variables import constant, glorot, variable

# The transforms move more memory than the direct method, so they must save this much.
_WORTHWHILE_COST = 0.3


def convolution(
    x: tf.Tensor, filters: int, size: int, training: bool, name: str, *, coarse: bool = False
) -> tf.Tensor:
    """[B, H, W, channels] -> [B, H, W, filters].

    `coarse` lets training take a faster method that rounds several times as coarsely.
    """
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [size, size, x.shape[-1], filters], glorot), x.dtype)
        bias = variable("bias", [filters], constant(0.0))
        if coarse and training and _fourier_pays(x, kernel):  # an export serves small batches
            return tf.nn.bias_add(fourier_convolution.convolve(x, kernel), bias)
        count = x.shape[0] or tf.shape(x)[0]
        if not training:  # oneDNN can take a hundred times as long over one image as over two
            x = tf.pad(x, [[0, tf.maximum(2 - count, 0)], [0, 0], [0, 0], [0, 0]])
        y = tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), tf.cast(bias, x.dtype))
        return y if training else y[:count]


def _fourier_pays(x: tf.Tensor, kernel: tf.Tensor) -> bool:
    """Only on a CPU, since accelerators have fast methods of their own."""
    on_cpu = all(device.device_type == "CPU" for device in tf.config.list_physical_devices())
    is_cheaper = fourier_convolution.relative_cost(x, kernel) < _WORTHWHILE_COST
    return on_cpu and is_cheaper and x.dtype == tf.float32


def max_pool(x: tf.Tensor, size: int) -> tf.Tensor:
    return tf.nn.max_pool2d(x, size, strides=size, padding="SAME")

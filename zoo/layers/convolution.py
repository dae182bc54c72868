"""Two-dimensional convolution and pooling, channels last."""

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.layers import fourier_convolution, portability
from zoo.layers.variables import constant, glorot, variable

# The transforms move more memory than the direct method, so they must save this much.
_WORTHWHILE_COST = 0.3
_MOST_PATCHES = 1 << 19  # values: the kernel keeps an image's patches in the cache


def pooled_convolution(
    x: tf.Tensor,
    filters: int,
    size: int,
    pool: int,
    training: bool,
    name: str,
    *,
    is_first: bool = False,
    coarse: bool = False,
) -> tf.Tensor:
    """[B, H, W, channels] -> [B, H / pool, W / pool, filters]: a convolution, then max pooling.

    `is_first` says that x needs no gradient. `coarse` lets training take a faster method that
    rounds several times as coarsely.
    """
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [size, size, x.shape[-1], filters], glorot), x.dtype)
        bias = tf.cast(variable("bias", [filters], constant(0.0)), x.dtype)
        if is_first and library.suit(x) and x.shape[1:].num_elements() * size**2 <= _MOST_PATCHES:
            return fused.convolve_and_pool(x, kernel, bias, pool)
        if coarse and training and _fourier_pays(x, kernel):  # an export serves small batches
            return tf.nn.bias_add(_max_pool(fourier_convolution.convolve(x, kernel), pool), bias)
        count = x.shape[0] or tf.shape(x)[0]
        # oneDNN can take a hundred times as long over one image as over two.
        if is_padded := not (training or portability.is_required()):
            x = tf.pad(x, [[0, tf.maximum(2 - count, 0)], [0, 0], [0, 0], [0, 0]])
        y = tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias)
        return _max_pool(y[:count] if is_padded else y, pool)


def _fourier_pays(x: tf.Tensor, kernel: tf.Tensor) -> bool:
    """Only on a CPU, since accelerators have fast methods of their own."""
    is_cheaper = fourier_convolution.relative_cost(x, kernel) < _WORTHWHILE_COST
    return library.has_only_cpus() and is_cheaper and x.dtype == tf.float32


def _max_pool(x: tf.Tensor, size: int) -> tf.Tensor:
    return tf.nn.max_pool2d(x, size, strides=size, padding="SAME")

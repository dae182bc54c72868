"""A convolution as matrix products of Fourier transforms (Mathieu et al., 2014).

On small images with many channels it needs a fraction of the multiplications. Along an axis, the
data and the kernel are each mapped to P values, which are multiplied pairwise and mapped back.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo.kernels import fused, library
from zoo.kernels.product import matmul


class _Maps(NamedTuple):
    data: np.ndarray  # [P, size]
    kernel: np.ndarray  # [P, taps]
    back: np.ndarray  # [size, P]


def relative_cost(x: tf.Tensor, kernel: tf.Tensor) -> float:
    """Its multiplications for one image, over those of the direct method."""
    (_, height, width, inputs), (*taps, _, filters) = x.shape, kernel.shape
    down, across = (len(_maps(*axis).data) for axis in zip((height, width), taps, strict=True))
    transforms = down * width * (height + across) * (inputs + filters)
    direct = height * width * math.prod(taps) * inputs * filters
    return (transforms + down * across * inputs * filters) / direct


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`tf.nn.conv2d` with stride 1 and SAME padding, up to rounding."""
    (_, height, width, inputs), (*taps, _, filters) = x.shape, kernel.shape
    down, across = _maps(height, taps[0]), _maps(width, taps[1])
    if library.suit(x):
        kernels = tf.squeeze(_mapped_down(tf.expand_dims(kernel, 0), down.kernel), 0)
        lines = fused.convolve_lines(_mapped_down(x, down.data), kernels, across)
        return _mapped_down(lines, down.back)
    products = len(down.data) * len(across.data)
    data = _mapped(tf.transpose(x, [1, 2, 0, 3]), down.data, across.data)
    weights = _mapped(kernel, down.kernel, across.kernel)
    y = matmul(
        tf.reshape(data, [products, -1, inputs]), tf.reshape(weights, [products, inputs, filters])
    )
    y = tf.reshape(_mapped(y, down.back, across.back), [height, width, -1, filters])
    return tf.transpose(y, [2, 0, 1, 3])


def _mapped_down(x: tf.Tensor, down: np.ndarray) -> tf.Tensor:
    """[N, rows, ...] -> [N, len(down), ...]."""
    _, rows, *rest = x.shape
    maps = tf.broadcast_to(down, [tf.shape(x)[0], *down.shape])
    y = matmul(maps, tf.reshape(x, [-1, rows, math.prod(rest)]))
    return tf.reshape(y, [-1, len(down), *rest])


def _mapped(x: tf.Tensor, down: np.ndarray, across: np.ndarray) -> tf.Tensor:
    """[rows, columns, ...] -> [len(down), len(across), all the rest]."""
    x = matmul(tf.constant(down), tf.reshape(x, [down.shape[1], -1]))
    x = tf.reshape(x, [len(down), across.shape[1], -1])
    return matmul(tf.constant(np.broadcast_to(across, [len(down), *across.shape])), x)


def _maps(size: int, taps: int) -> _Maps:
    # The transform is circular, so one margin of zeros pads both ends.
    period = size + taps // 2
    places, offsets = np.arange(size), np.arange(taps) - (taps - 1) // 2
    products = []  # for each: its row of the three maps
    for frequency in range(period // 2 + 1):
        angle = 2 * np.pi * frequency / period
        a, b = np.cos(angle * places), -np.sin(angle * places)
        c, d = np.cos(angle * offsets), np.sin(angle * offsets)
        if 2 * frequency % period == 0:  # it has no imaginary part
            products.append((a, c, a))
        else:
            # Gauss's (a + bi)(c + di) in three products. Doubling stands in for the conjugate.
            products += [(a + b, c, 2 * (a + b)), (a, d - c, 2 * b), (b, c + d, -2 * a)]
    data, kernel, back = zip(*products, strict=True)
    return _Maps(*(np.array(m, np.float32) for m in (data, kernel, np.transpose(back) / period)))

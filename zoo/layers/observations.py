"""From an agent's observations to hidden values."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from input_fns.sources.spaces import ValueSpace
from zoo.layers.activation import relu
from zoo.layers.dense import dense
from zoo.layers.normalisation import layer_norm
from zoo.layers.variables import compute_dtype, constant, normal, variable
from zoo.train_op import state

_FARTHEST = 10.0  # standard deviations
# The filters, size and stride of each convolution. The first set is that of Mnih et al. (2015).
_FOR_LARGE_IMAGES, _LARGE_SIDE = ((32, 8, 4), (64, 4, 2), (64, 3, 1)), 36
_FOR_SMALL_IMAGES = ((16, 3, 1), (32, 3, 2))


def perceived(
    x: tf.Tensor, space: ValueSpace, hparams: Any, training: bool, *, updates: bool = True
) -> tf.Tensor:
    """[B, size]: images through convolutions, and numbers standardised.

    Training measures its batches for that, if `updates`.
    """
    if hparams.normalise_observations and not (space.is_image or space.is_discrete):
        x = _standardised(x, training and updates)
    x = tf.cast(x, compute_dtype(hparams, training))
    return _convolved(x) if space.is_image else x


def _standardised(x: tf.Tensor, updates: bool) -> tf.Tensor:
    """By the mean and the variance of all the batches so far. They are part of the export."""
    with tf.compat.v1.variable_scope("observations"):
        batches, mean, variance = stores = [
            variable(name, shape, constant(first), trainable=False)
            for name, shape, first in (
                ("batches", [], 0.0),
                ("mean", x.shape[1:], 0.0),
                ("variance", x.shape[1:], 1.0),
            )
        ]
    standard = (x - mean) * tf.math.rsqrt(variance + 1e-8)
    if updates:
        with tf.control_dependencies([standard]):
            count, off = batches + 1.0, x - mean
            shift = tf.reduce_mean(off, axis=0) / count
            square = variance + (tf.reduce_mean(tf.square(off), axis=0) - variance) / count
            new = (count, mean + shift, tf.maximum(square - tf.square(shift), 0.0))
        with tf.control_dependencies(new):
            for update in map(state.assign, stores, new):
                tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.UPDATE_OPS, update)
    return tf.clip_by_value(standard, -_FARTHEST, _FARTHEST)


def _convolved(x: tf.Tensor) -> tf.Tensor:
    is_large = min(x.shape[1:3]) >= _LARGE_SIDE
    for number, (filters, size, stride) in enumerate(
        _FOR_LARGE_IMAGES if is_large else _FOR_SMALL_IMAGES, start=1
    ):
        name, shape = f"conv{number}", [size, size, x.shape[-1], filters]
        kernel = variable(f"{name}/kernel", shape, normal((2 / (size**2 * shape[2])) ** 0.5))
        bias = variable(f"{name}/bias", [filters], constant(0.0))
        x = tf.nn.conv2d(x, tf.cast(kernel, x.dtype), stride, "VALID" if is_large else "SAME")
        x = relu(tf.nn.bias_add(x, tf.cast(bias, x.dtype)), name)
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])


def tower(
    x: tf.Tensor, hparams: Any, scope: str, layer: Callable[..., tf.Tensor] = dense
) -> tf.Tensor:
    """For each of the `hidden` sizes: a dense layer, layer norm if asked for, the activation."""
    for number, units in enumerate(hparams.hidden, start=1):
        x = layer(x, units, name := f"{scope}/dense{number}")
        if hparams.layer_norm:
            x = layer_norm(x, 1e-5, f"{scope}/norm{number}")
        x = relu(x, name) if hparams.activation == "relu" else tf.tanh(x)
    return x

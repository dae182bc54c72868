"""Batch normalisation (Ioffe and Szegedy, 2015) and layer normalisation (Ba et al., 2016)."""

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.layers.variables import constant, variable
from zoo.train_op import counters

_BATCH_MOMENTUM = 0.99
_BATCH_EPSILON = 1e-5


def batch_norm(x: tf.Tensor, training: bool, name: str, like: tf.Tensor | None = None) -> tf.Tensor:
    """[B, units] -> [B, units]. The statistics are kept, and computed, in float32.

    With `like`, an earlier batch of this layer, training takes the statistics from that.
    """
    with tf.compat.v1.variable_scope(name):
        shape = [x.shape[-1]]
        scale = variable("scale", shape, constant(1.0))
        offset = variable("offset", shape, constant(0.0))
        moving = [
            variable("moving_mean", shape, constant(0.0), trainable=False),
            variable("moving_variance", shape, constant(1.0), trainable=False),
        ]
        exact = tf.cast(x, tf.float32)
        measured = exact if like is None else tf.cast(like, tf.float32)
        mean, variance = moments = tf.nn.moments(measured, axes=[0]) if training else moving
        if training and like is None:
            # The ramp forgets the initial values quickly, so that a short run evaluates well.
            step = tf.cast(counters.global_step(), tf.float32)
            rate = tf.maximum(1 - _BATCH_MOMENTUM, 9 / (10 + step))
            for average, moment in zip(moving, moments, strict=True):
                update = average.assign_sub(rate * (average - moment), read_value=False)
                tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.UPDATE_OPS, update)
        normal = tf.nn.batch_normalization(exact, mean, variance, offset, scale, _BATCH_EPSILON)
        return tf.cast(normal, x.dtype)


def layer_norm(x: tf.Tensor, epsilon: float, name: str) -> tf.Tensor:
    """[N, units] -> [N, units], computed in float32."""
    with tf.compat.v1.variable_scope(name):
        scale = variable("scale", [x.shape[-1]], constant(1.0))
        offset = variable("offset", [x.shape[-1]], constant(0.0))
    exact = tf.cast(x, tf.float32)
    if library.suit(exact):
        return tf.cast(fused.layer_norm(exact, scale, offset, epsilon), x.dtype)
    centred = exact - tf.reduce_mean(exact, axis=1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
    normal = centred * tf.math.rsqrt(variance + epsilon)
    return tf.cast(tf.nn.bias_add(normal * scale, offset), x.dtype)

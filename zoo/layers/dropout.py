"""Dropout (Srivastava et al., 2014), with stateless masks."""

import tensorflow as tf

from zoo.kernels import dropout as fused
from zoo.kernels import library
from zoo.layers.randomness import step_key


def mask_of(rate: float, training: bool, name: str) -> fused.Mask | None:
    if not training or not rate:
        return None
    # Random bits are most of the cost, and 16 for each value are enough.
    return fused.Mask(step_key(f"{name}/dropout"), int(rate * 2**16) - 2**15, 1 / (1 - rate))


def dropout(x: tf.Tensor, rate: float, training: bool, name: str) -> tf.Tensor:
    mask = mask_of(rate, training, name)
    if mask is None:
        return x
    if library.suit(x):
        return fused.dropout(x, mask)
    shape = tf.shape(x)
    count = tf.reduce_prod(shape)
    bits = tf.random.stateless_uniform([(count + 1) // 2], mask.seed, None, None, tf.int32)
    draws = tf.reshape(tf.reshape(tf.bitcast(bits, tf.int16), [-1])[:count], shape)
    dropped = x * tf.cast(tf.cast(draws >= mask.threshold, tf.float32) * mask.scale, x.dtype)
    dropped.set_shape(x.shape)
    return dropped


def drop_ids(
    ids: tf.Tensor, unknown: tf.Tensor | int, rate: tf.Tensor | float, training: bool, name: str
) -> tf.Tensor:
    """Replaces ids at random, which teaches the model what to do with an unknown one."""
    if not training:
        return ids
    dropped = tf.random.stateless_uniform(tf.shape(ids), step_key(f"{name}/drop_ids")) < rate
    return tf.where(dropped, tf.cast(unknown, ids.dtype), ids)

"""Dropout (Srivastava et al., 2014), with stateless masks."""

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.layers.randomness import step_key


def dropout_seed(rate: float, training: bool, name: str) -> tf.Tensor | None:
    """None if nothing is to be dropped."""
    return step_key(f"{name}/dropout") if training and rate else None


def dropout(x: tf.Tensor, rate: float, training: bool, name: str) -> tf.Tensor:
    seed = dropout_seed(rate, training, name)
    if seed is None:
        return x
    if library.suit(x):
        return fused.dropout(x, seed, rate)
    shape = tf.shape(x)
    count = tf.reduce_prod(shape)
    # Random bits are most of the cost, and 16 for each value are enough.
    bits = tf.random.stateless_uniform([(count + 1) // 2], seed, None, None, tf.int32)
    draws = tf.reshape(tf.reshape(tf.bitcast(bits, tf.int16), [-1])[:count], shape)
    kept = tf.cast(draws >= fused.dropout_threshold(rate), tf.float32)
    dropped = x * tf.cast(kept * (1 / (1 - rate)), x.dtype)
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

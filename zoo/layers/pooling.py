"""Pools a padded sequence into one vector. Padding never counts, and no steps give zeros."""

from typing import Literal

import tensorflow as tf

Pooling = Literal["mean", "max", "both"]


def pool(x: tf.Tensor, length: tf.Tensor, how: Pooling) -> tf.Tensor:
    """[B, T, units] -> [B, units], or [B, 2 * units] for both."""
    present = tf.sequence_mask(length, tf.shape(x)[1])[..., tf.newaxis]
    steps = tf.cast(length, x.dtype)[:, tf.newaxis]
    zero = tf.zeros([], x.dtype)
    pooled = []
    if how in ("mean", "both"):
        pooled.append(tf.reduce_sum(x * tf.cast(present, x.dtype), axis=1) / tf.maximum(steps, 1))
    if how in ("max", "both"):
        largest = tf.reduce_max(x + tf.where(present, zero, tf.cast(-1e30, x.dtype)), axis=1)
        pooled.append(tf.where(steps > 0, largest, zero))
    return tf.concat(pooled, axis=1)

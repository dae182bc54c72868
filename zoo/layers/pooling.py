"""Pools each sequence into one vector. No steps give zeros."""

from typing import Literal

import tensorflow as tf

from zoo.layers.packing import sequence_of_rows

Pooling = Literal["mean", "max", "both"]


def pool(x: tf.Tensor, length: tf.Tensor, how: Pooling) -> tf.Tensor:
    """[N, units] -> [B, units], or [B, 2 * units] for both."""
    owners, count = sequence_of_rows(length), tf.size(length)
    steps = tf.cast(length, tf.float32)[:, tf.newaxis]
    exact = tf.cast(x, tf.float32)
    pooled = []
    if how in ("mean", "both"):
        pooled.append(tf.math.unsorted_segment_sum(exact, owners, count) / tf.maximum(steps, 1))
    if how in ("max", "both"):
        pooled.append(tf.where(steps > 0, tf.math.unsorted_segment_max(exact, owners, count), 0.0))
    return tf.cast(tf.concat(pooled, axis=1), x.dtype)

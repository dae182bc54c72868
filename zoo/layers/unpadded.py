"""A batch of B sequences without its padding: N rows, one sequence after another."""

import tensorflow as tf


def unpadded(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """[B, T, ...] -> [N, ...]."""
    return tf.gather_nd(x, tf.where(tf.sequence_mask(length, tf.shape(x)[1])))


def sequence_of_rows(length: tf.Tensor) -> tf.Tensor:
    """int32 [N]: the sequence that each row belongs to."""
    return tf.cast(tf.where(tf.sequence_mask(length))[:, 0], tf.int32)

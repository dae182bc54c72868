"""Cross-entropy over a vocabulary, in three products and few passes over the logits."""

from collections.abc import Callable

import tensorflow as tf


def softmax_cross_entropy(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """float32 [N], from hidden [N, size], table [words, size], bias [words] and labels [N]."""
    # With a column of ones for the bias, the products add it and find its gradient.
    hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
    table = tf.cast(tf.concat([table, bias[:, tf.newaxis]], axis=1), hidden.dtype)
    places = tf.stack([tf.range(tf.size(labels)), tf.cast(labels, tf.int32)], axis=1)

    @tf.custom_gradient
    def losses(hidden: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        logits = tf.cast(tf.matmul(hidden, table, transpose_b=True), tf.float32)
        true, largest = tf.gather_nd(logits, places), tf.reduce_max(logits, axis=1)
        with tf.control_dependencies([true]):  # so that the logits' buffer is free to be reused
            odds = tf.exp(logits - largest[:, tf.newaxis])
        total = tf.reduce_sum(odds, axis=1)

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # (softmax - one_hot) * total. The small factors take the scaling in its place.
            errors = tf.cast(tf.tensor_scatter_nd_sub(odds, places, total), hidden.dtype)
            scale = tf.cast(upstream / total, hidden.dtype)[:, tf.newaxis]
            return (
                tf.matmul(errors, table) * scale,
                tf.matmul(errors, hidden * scale, transpose_a=True),
            )

        return tf.math.log(total) + (largest - true), gradients

    return losses(hidden, table)

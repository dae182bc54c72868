"""Cross-entropy over a vocabulary, in three products and few passes over the logits."""

from collections.abc import Callable

import tensorflow as tf

from zoo.kernels import library
from zoo.kernels.product import matmul


def softmax_cross_entropy(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """float32 [N], from hidden [N, size], table [words, size], bias [words] and labels [N]."""
    # With a column of ones for the bias, the products add it and find its gradient.
    hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
    table = tf.cast(tf.concat([table, bias[:, tf.newaxis]], axis=1), hidden.dtype)
    labels = tf.cast(labels, tf.int32)

    @tf.custom_gradient
    def run(hidden: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        logits = tf.cast(matmul(hidden, table, transpose_b=True), tf.float32)
        losses, errors, total = _losses_and_errors(logits, labels)

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # The small factors take the scaling, in the place of the large one.
            large = tf.cast(errors, hidden.dtype)
            scale = tf.cast(upstream / total, hidden.dtype)[:, tf.newaxis]
            return matmul(large, table) * scale, matmul(large, hidden * scale, transpose_a=True)

        return losses, gradients

    return run(hidden, table)


def _losses_and_errors(
    logits: tf.Tensor, labels: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | float]:
    """The errors are softmax - one_hot, times the third result."""
    if library.suit(logits):
        losses, errors = library.ops().zoo_softmax_loss(logits, labels)
        return library.shaped(losses, logits.shape[:1]), library.shaped(errors, logits.shape), 1.0
    places = tf.stack([tf.range(tf.size(labels)), labels], axis=1)
    true, largest = tf.gather_nd(logits, places), tf.reduce_max(logits, axis=1)
    with tf.control_dependencies([true]):  # so that the logits' buffer is free to be reused
        exps = tf.exp(logits - largest[:, tf.newaxis])
    total = tf.reduce_sum(exps, axis=1)
    errors = tf.tensor_scatter_nd_sub(exps, places, total)
    return tf.math.log(total) + (largest - true), errors, total

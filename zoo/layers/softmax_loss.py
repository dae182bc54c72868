"""Cross-entropy over a vocabulary."""

import tensorflow as tf


def softmax_cross_entropy(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """float32 [N], from hidden [N, size], table [words, size], bias [words] and labels [N]."""
    logits = tf.matmul(hidden, tf.cast(table, hidden.dtype), transpose_b=True)
    logits = tf.nn.bias_add(tf.cast(logits, tf.float32), bias)
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)

"""Cross-entropy over a vocabulary, whole or sampled, in three products and few passes."""

import math
from collections.abc import Callable

import tensorflow as tf

from zoo.kernels import library
from zoo.kernels.product import matmul
from zoo.layers.randomness import step_key


def softmax_cross_entropy(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor | None, labels: tf.Tensor
) -> tf.Tensor:
    """float32 [N], from hidden [N, size], table [words, size], bias [words] and labels [N]."""
    if bias is not None:  # with a column of ones for it, the products add it and find its gradient
        hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
        table = tf.concat([table, bias[:, tf.newaxis]], axis=1)
    table, labels = tf.cast(tf.convert_to_tensor(table), hidden.dtype), tf.cast(labels, tf.int32)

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


def candidates(words: int, samples: int, key: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Ids [samples], and the log of how often each is expected among them. Ids go by frequency.

    The first half are the most frequent words. Each of the others comes from its own equal part of
    Zipf's law over the rest, which varies less than independent draws do.
    """
    certain, drawn = samples // 2, samples - samples // 2
    span = math.log((words + 1) / (certain + 1))
    strata = tf.range(drawn, dtype=tf.float64) + tf.random.stateless_uniform(
        [drawn], key, dtype=tf.float64
    )
    ranks = tf.minimum(tf.floor((certain + 1) * tf.exp(strata * (span / drawn))), words)
    expected = tf.math.log1p(1 / ranks) * (drawn / span)
    ids = tf.concat([tf.range(certain), tf.cast(ranks, tf.int32) - 1], axis=0)
    return ids, tf.pad(tf.cast(tf.math.log(expected), tf.float32), [[certain, 0]])


def sampled_cross_entropy(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, labels: tf.Tensor, samples: int
) -> tf.Tensor:
    """As `softmax_cross_entropy`, with the sum over the vocabulary estimated (Jean et al., 2015).

    The batch's own labels always count, once each, and draws stand for the remaining words. The
    gradients are sparse.
    """
    ids, log_expected = candidates(table.shape[0], samples, step_key("sampled_softmax"))
    present, places = tf.unique(labels)
    is_label = tf.scatter_nd(present[:, None], tf.ones_like(present), table.shape[:1])
    others = tf.equal(tf.gather(is_label, ids), 0)
    ids = tf.concat([present, ids[others]], axis=0)
    correction = tf.pad(log_expected[others], [[tf.size(present), 0]])
    return softmax_cross_entropy(
        hidden, tf.gather(table, ids), tf.gather(bias, ids) - correction, places
    )

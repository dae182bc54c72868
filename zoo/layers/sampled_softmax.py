"""Cross-entropy against a sample of the vocabulary (Jean et al., 2015), for training."""

import math

import tensorflow as tf

from zoo.layers.randomness import step_key
from zoo.layers.softmax_loss import softmax_cross_entropy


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
    """As `softmax_cross_entropy`, with the sum over the vocabulary estimated. Gradients are sparse.

    The batch's own labels always count, once each, and draws stand for the remaining words.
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

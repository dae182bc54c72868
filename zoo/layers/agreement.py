"""A Graph Agreement Model (Stretcu et al., 2019): whether two nodes have the same label.

The paper adds the classifier's surest answers to the labels, a few hundred in each round. Here
every node has a belief: its label if it has one, and otherwise the classifier's answer, sharpened.
"""

from typing import NamedTuple

import tensorflow as tf

from zoo.layers.dense import dense_weights
from zoo.layers.randomness import step_key
from zoo.layers.variables import constant
from zoo.train_op import counters

_PAIRS = 8192  # of each kind in a step, however large the graph is
_TEMPERATURE = 0.5
_ROUNDS_TO_TRUST = 4


class Turn(NamedTuple):
    is_classifiers: tf.Tensor  # 1 or 0
    trust: tf.Tensor  # 0 until the agreement model has had a turn, and then rising to 1

    @classmethod
    def now(cls, classifier_steps: int, agreement_steps: int) -> "Turn":
        step, both = counters.global_step(), classifier_steps + agreement_steps
        trust = tf.minimum(tf.cast(step // both, tf.float32) / _ROUNDS_TO_TRUST, 1.0)
        return cls(tf.cast(step % both < classifier_steps, tf.float32), trust)


def beliefs(logits: tf.Tensor, rows: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """[N, classes], from the logits of all nodes and the labels of some rows, which may repeat."""
    known = tf.math.unsorted_segment_max(labels, rows, tf.shape(logits)[0])
    guessed = tf.nn.softmax(tf.stop_gradient(logits) / _TEMPERATURE)
    return tf.where(known[:, tf.newaxis] >= 0, tf.one_hot(known, logits.shape[1]), guessed)


class Judge:
    """Scores a pair by the squared differences of its nodes' vectors [N, size]."""

    def __init__(self, nodes: tf.Tensor) -> None:
        self._nodes = nodes
        self._last = dense_weights(nodes.shape[1], 1, tf.float32, "pairs", True, constant(-0.1))

    def _logits(self, pairs: tf.Tensor) -> tf.Tensor:
        one, other = (tf.gather(self._nodes, pairs[:, end]) for end in (0, 1))
        return (tf.square(one - other) @ self._last[0] + self._last[1])[:, 0]

    def loss(self, beliefs: tf.Tensor, edges: tf.Tensor) -> tf.Tensor:
        """On edges, which mostly agree, and as many random pairs, which mostly do not."""
        count = tf.shape(beliefs, tf.int64)[0]
        random = tf.random.stateless_uniform([_PAIRS, 2], step_key("pairs"), 0, count, tf.int64)
        pairs = tf.concat([_some(edges, "taught"), random], axis=0)
        agree = tf.reduce_sum(tf.gather(beliefs, pairs[:, 0]) * tf.gather(beliefs, pairs[:, 1]), 1)
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(agree, self._logits(pairs)))

    def disagreement(self, logits: tf.Tensor, beliefs: tf.Tensor, edges: tf.Tensor) -> tf.Tensor:
        """How far nodes' answers are from the beliefs of neighbours that should agree with them."""
        pairs = _some(edges, "pulled")
        should = tf.stop_gradient(tf.sigmoid(self._logits(pairs)))
        said = tf.gather(tf.nn.softmax(logits), pairs[:, 0])
        distance = tf.reduce_sum(tf.square(said - tf.gather(beliefs, pairs[:, 1])), axis=1)
        return tf.reduce_mean(should * distance)


def _some(edges: tf.Tensor, name: str) -> tf.Tensor:
    picks = tf.random.stateless_uniform([_PAIRS], step_key(name), 0, tf.shape(edges)[0], tf.int32)
    return tf.gather(edges, picks)

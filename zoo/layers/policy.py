"""A distribution over an agent's choices: categorical, or Gaussian where they are continuous."""

import functools
import math

import tensorflow as tf

from input_fns.sources.spaces import ValueSpace
from zoo.layers.dense import dense
from zoo.layers.variables import constant, normal, variable
from zoo.train_op import counters

_FIRST_LOG_DEVIATION = -0.5
_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)


class Categorical:
    def __init__(self, logits: tf.Tensor) -> None:
        self._logits, self._logs = logits, tf.nn.log_softmax(logits)  # [B, choices]

    def best(self) -> tf.Tensor:
        return tf.argmax(self._logits, axis=1)

    def sample(self, key: tf.Tensor) -> tf.Tensor:
        return tf.squeeze(tf.random.stateless_categorical(self._logits, 1, key), axis=1)

    def log_probability(self, choices: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._logs * tf.one_hot(choices, self._logs.shape[1]), axis=1)

    @functools.cached_property
    def entropy(self) -> tf.Tensor:
        """The mean over the batch."""
        return -tf.reduce_mean(tf.reduce_sum(tf.exp(self._logs) * self._logs, axis=1))

    def randomness(self) -> tf.Tensor:
        """About 1 before training, and 0 when it always chooses alike."""
        return self.entropy / math.log(max(2, self._logs.shape[1]))


class Gaussian:
    """Its deviations do not depend on the observation."""

    def __init__(self, mean: tf.Tensor) -> None:
        self._mean = mean  # [B, size]

    @functools.cached_property
    def _log_deviation(self) -> tf.Variable:
        """It exists only in a graph that explores."""
        return variable(
            "logits/log_deviation", self._mean.shape[1:], constant(_FIRST_LOG_DEVIATION)
        )

    def best(self) -> tf.Tensor:
        return self._mean

    def sample(self, key: tf.Tensor) -> tf.Tensor:
        noise = tf.random.stateless_normal(tf.shape(self._mean), key)
        return self._mean + noise * tf.exp(self._log_deviation)

    def log_probability(self, choices: tf.Tensor) -> tf.Tensor:
        standard = (choices - self._mean) * tf.exp(-self._log_deviation)
        scale = tf.reduce_sum(self._log_deviation + _HALF_LOG_TAU)
        return -0.5 * tf.reduce_sum(tf.square(standard), axis=1) - scale

    @property
    def entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self._log_deviation + (0.5 + _HALF_LOG_TAU))

    def randomness(self) -> tf.Tensor:
        return tf.exp(tf.reduce_mean(self._log_deviation) - _FIRST_LOG_DEVIATION)


Policy = Categorical | Gaussian


def policy_of(x: tf.Tensor, space: ValueSpace) -> Policy:
    """From [B, units]. It starts out nearly the same for every observation."""
    size = space.counts()[0] if space.is_discrete else space.size
    y = dense(x, size, "logits", initializer=normal(0.01 / x.shape[1] ** 0.5))
    y = tf.cast(y, tf.float32)
    return Categorical(y) if space.is_discrete else Gaussian(y)


def epsilon_greedy(
    best: tf.Tensor, choices: int, final: float, steps: float, key: tf.Tensor
) -> tf.Tensor:
    """Some of `best` [B] become random. Their share falls from 1 to `final` in so many steps."""
    done = tf.cast(counters.global_step(), tf.float32)
    share = tf.maximum(1 - done * ((1 - final) / max(steps, 1)), final)
    draws = tf.random.stateless_uniform(tf.shape(best), key)
    # A draw that is below the share is uniform up to it, so it can also make the choice.
    random = tf.cast(tf.math.divide_no_nan(draws, share) * choices, tf.int64)
    return tf.where(draws < share, tf.minimum(random, choices - 1), best)

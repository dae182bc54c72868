"""YellowFin (Zhang and Mitliagkas, 2017): momentum SGD that tunes its own rate and momentum.

As in the authors' code, the averages are debiased, the curvatures are averaged as logarithms, and
the rate starts slowly. Their adaptive clipping is left to `clip`.
"""

from collections.abc import Sequence

import tensorflow as tf

from hooks.signals import Gradient
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import rows
from zoo.train_op.optimizers.per_variable import VariableUpdate
from zoo.train_op.state import State, assign, read

WINDOW = 20  # steps over which the extreme curvatures are taken
SLOW_START = 10 * WINDOW
TINY = 1e-6


def tuned_rate(scheduled: tf.Tensor, state: State) -> tf.Tensor:
    return scheduled * read(_rate_factor(state))


def _rate_factor(state: State) -> tf.Variable:
    return state.shared("yellowfin/rate_factor", 1.0)


class YellowFin:
    """Works in float64: the variance is a difference of nearly equal sums."""

    def __init__(self, earlier: tf.Tensor, hparams: TrainOpHParams, state: State) -> None:
        self._earlier, self._state = earlier, state
        self._beta, self._peak_rate = hparams.beta2, hparams.learning_rate
        self._count = tf.cast(earlier + 1, tf.float64)
        self._debias = 1 - tf.constant(self._beta, tf.float64) ** self._count
        self._writes: list[tf.Operation] = []

    def step(self, updates: Sequence[VariableUpdate]) -> list[tf.Operation]:
        rate, momentum = self._tune(updates)
        # The schedule and the groups still apply, as factors.
        factor = tf.math.divide_no_nan(rate, tf.constant(self._peak_rate, tf.float64))
        self._writes.append(assign(_rate_factor(self._state), tf.cast(factor, tf.float32)))
        for update in updates:
            inputs = {"lr": update.rate * update.cast(factor), "momentum": update.cast(momentum)}
            self._writes.append(update.apply("KerasMomentum", {"accum": "last_step"}, **inputs))
        return self._writes

    def _tune(self, updates: Sequence[VariableUpdate]) -> tuple[tf.Tensor, tf.Tensor]:
        square = _sum_of_squares([update.gradient for update in updates])
        h_min, h_max = self._curvature_range(square + TINY)
        mean_square = self._average("square", square)
        square_of_mean = _sum_of_squares(list(map(self._mean_gradient, updates))) / self._debias**2
        variance = tf.maximum(mean_square - square_of_mean, TINY)
        mean_norm = self._average("norm", tf.sqrt(square))
        distance = self._average("distance", mean_norm / (mean_square + TINY))

        # x = sqrt(momentum) minimises x^2 D^2 + (1 - x)^4 C / h_min^2 where p x = (1 - x)^3.
        p = ((distance + TINY) * h_min) ** 2 / (2 * variance)
        x = 1 - 2 * tf.sqrt(p / 3) * tf.sinh(tf.asinh(1.5 * tf.sqrt(3 / p)) / 3)
        spread = tf.sqrt(h_max / h_min)
        x = tf.maximum(x, (spread - 1) / (spread + 1))
        return (1 - x) ** 2 / h_min * tf.minimum(self._count / SLOW_START, 1.0), x**2

    def _curvature_range(self, curvature: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        store = self._state.shared("yellowfin/window", [0.0] * WINDOW, tf.float64)
        latest = tf.math.log(curvature)
        window = tf.concat([read(store)[1:], [latest]], 0)
        window = tf.where(tf.equal(self._earlier, 0), latest, window)
        self._writes.append(assign(store, window))
        return (
            tf.exp(self._average("log_h_min", tf.reduce_min(window))),
            tf.exp(self._average("log_h_max", tf.reduce_max(window))),
        )

    def _average(self, name: str, value: tf.Tensor) -> tf.Tensor:
        store = self._state.shared(f"yellowfin/{name}", 0.0, tf.float64)
        average = self._beta * read(store) + (1 - self._beta) * value
        self._writes.append(assign(store, average))
        return average / self._debias

    def _mean_gradient(self, update: VariableUpdate) -> tf.Tensor:
        """Every row decays, since an untouched row's gradient of zero is part of the variance."""
        mean = update.slot("m")
        with tf.control_dependencies([assign(mean, self._beta * read(mean))]):
            added = rows.descend(mean, update.cast(self._beta - 1), update.gradient)
        with tf.control_dependencies([added]):
            return read(mean)


def _sum_of_squares(gradients: list[Gradient]) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(rows.squared_norms(gradients), tf.float64))

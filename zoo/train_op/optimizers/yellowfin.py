"""YellowFin (Zhang and Mitliagkas, 2017): momentum SGD that tunes its own rate and momentum.

As in the authors' code, the averages are debiased, the curvatures are averaged as logarithms, and
the rate starts slowly. Their adaptive clipping is left to `clip`.
"""

import tensorflow as tf

from zoo.train_op import rows
from zoo.train_op.optimizers.step import Step, Target
from zoo.train_op.state import State, assign, read

WINDOW = 20  # steps over which the extreme curvatures are taken
SLOW_START = 10 * WINDOW
TINY = 1e-6


def yellowfin(step: Step) -> list[tf.Operation]:
    tuner = _Tuner(step)
    rate, momentum = tuner.tune()
    # The schedule and the groups still apply, as factors.
    factor = tf.math.divide_no_nan(rate, tf.constant(step.hparams.learning_rate, tf.float64))
    return [
        *tuner.writes,
        assign(_rate_factor(step.state), tf.cast(factor, tf.float32)),
        *(
            target.run_kernel(
                tf.raw_ops.ResourceApplyKerasMomentum,
                tf.raw_ops.ResourceSparseApplyKerasMomentum,
                accum=step.state.slot("last_step", target.variable).handle,
                lr=target.rate * target.cast(factor),
                momentum=target.cast(momentum),
            )
            for target in step.targets
        ),
    ]


def tuned_rate(scheduled: tf.Tensor, state: State) -> tf.Tensor:
    return scheduled * read(_rate_factor(state))


def _rate_factor(state: State) -> tf.Variable:
    return state.shared("yellowfin/rate_factor", 1.0)


class _Tuner:
    """Works in float64: the variance is a difference of nearly equal sums."""

    def __init__(self, step: Step) -> None:
        self._step, self._beta = step, step.hparams.beta2
        self._count = tf.cast(step.updates + 1, tf.float64)
        self._debias = 1 - tf.constant(self._beta, tf.float64) ** self._count
        self.writes: list[tf.Operation] = []

    def tune(self) -> tuple[tf.Tensor, tf.Tensor]:
        targets = self._step.targets
        square = _sum_of_squares([rows.values(target.gradient) for target in targets])
        h_min, h_max = self._curvature_range(square + TINY)
        mean_square = self._average("square", square)
        square_of_mean = _sum_of_squares(list(map(self._mean_gradient, targets))) / self._debias**2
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
        store = self._step.state.shared("yellowfin/window", [0.0] * WINDOW, tf.float64)
        latest = tf.math.log(curvature)
        window = tf.concat([read(store)[1:], [latest]], 0)
        window = tf.where(tf.equal(self._step.updates, 0), latest, window)
        self.writes.append(assign(store, window))
        return (
            tf.exp(self._average("log_h_min", tf.reduce_min(window))),
            tf.exp(self._average("log_h_max", tf.reduce_max(window))),
        )

    def _average(self, name: str, value: tf.Tensor) -> tf.Tensor:
        store = self._step.state.shared(f"yellowfin/{name}", 0.0, tf.float64)
        average = self._beta * read(store) + (1 - self._beta) * value
        self.writes.append(assign(store, average))
        return average / self._debias

    def _mean_gradient(self, target: Target) -> tf.Tensor:
        """Every row decays, since an untouched row's gradient of zero is part of the variance."""
        mean = self._step.state.slot("m", target.variable)
        with tf.control_dependencies([assign(mean, self._beta * read(mean))]):
            added = rows.descend(mean, target.cast(self._beta - 1), target.gradient)
        with tf.control_dependencies([added]):
            return read(mean)


def _sum_of_squares(tensors: list[tf.Tensor]) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(rows.squared_norms(tensors), tf.float64))

"""Skips a step that is not finite, and ends training after a run of them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.train_op.state import State, add, assign, name_of, read


class NonFiniteError(ZooError):
    """Too many steps in a row had a loss or a gradient that is not finite."""


class FiniteCheck:
    """Whether this run applies its update, skips it, or ends training (`fatal`)."""

    def __init__(self, values: list[tf.Tensor], due: tf.Tensor, limit: int, state: State) -> None:
        finite = tf.reduce_all(tf.math.is_finite(tf.stack(values)))
        self.applies, self.skipped = due & finite, due & ~finite
        total = state.shared("skipped", 0, tf.int64)
        in_a_row = state.shared("skipped_in_a_row", 0, tf.int64)
        count = tf.cast(self.skipped, tf.int64)
        run = tf.where(self.applies, tf.zeros([], tf.int64), read(in_a_row) + count)
        self.counted = tf.group(add(total, count), assign(in_a_row, run))
        self.fatal = self.skipped & (run >= int(limit))


class NonFiniteHook(tf.compat.v1.train.SessionRunHook):
    """Ends training with a `NonFiniteError`, which an op in the graph cannot raise."""

    def __init__(
        self, fatal: tf.Tensor, squares: tf.Tensor, variables: Sequence[tf.Variable], limit: int
    ) -> None:
        causes = [f"the first bad gradient is that of {name_of(v)}" for v in variables]
        causes.append("the loss is not finite or the gradient's norm overflows")
        steps = "a step was" if limit == 1 else f"{limit} steps in a row were"
        self._messages = [
            f"training stopped because {steps} not finite: {cause}. Those updates were not "
            "applied; lower learning_rate, or look for NaN and huge values in the data"
            for cause in causes
        ]
        # Of equal values, argmin gives the first.
        good = tf.concat([tf.cast(tf.math.is_finite(squares), tf.int32), [0]], 0)
        self._fatal, self._cause = fatal, tf.argmin(good)
        self._request = tf.compat.v1.train.SessionRunArgs(tf.where(fatal, self._cause, -1))

    def assertion(self) -> tf.Operation:
        """Fails with the same message, where no hook runs."""
        message = tf.gather(self._messages, self._cause)
        return tf.raw_ops.Assert(condition=~self._fatal, data=[message])

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        return self._request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if run_values.results >= 0:
            raise NonFiniteError(self._messages[run_values.results])

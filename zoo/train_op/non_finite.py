"""Skips a step that is not finite, and ends training after a run of them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.train_op.state import State, assign, name_of, read


class NonFiniteError(ZooError):
    """Too many steps in a row had a loss or a gradient that is not finite."""


@dataclasses.dataclass(frozen=True, eq=False)
class Verdict:
    applies: tf.Tensor  # bool: this run updates the variables
    skipped: tf.Tensor  # bool
    fatal: tf.Tensor  # bool: this skip ends training
    counted: tf.Operation


@dataclasses.dataclass(frozen=True, eq=False)
class Alarm:
    """What it takes to end training, and to say why."""

    fatal: tf.Tensor
    culprit: tf.Tensor  # the index of the message
    messages: Sequence[str]

    def assertion(self) -> tf.Operation:
        message = tf.gather(self.messages, self.culprit)
        return tf.raw_ops.Assert(condition=~self.fatal, data=[message])


def judge(
    loss: tf.Tensor, weight: tf.Tensor, norm: tf.Tensor, last: tf.Tensor, limit: int, state: State
) -> Verdict:
    """One NaN or infinity in any gradient makes the global norm non-finite, so that is enough."""
    due = last & tf.not_equal(weight, 0.0)
    finite = tf.reduce_all(tf.math.is_finite(tf.stack([loss, weight, norm])))
    applies, skipped = due & finite, due & ~finite
    total = state.shared("skipped", 0, tf.int64)
    in_a_row = state.shared("skipped_in_a_row", 0, tf.int64)
    count = tf.cast(skipped, tf.int64)
    run = tf.where(applies, tf.zeros([], tf.int64), read(in_a_row) + count)
    counted = tf.group(
        tf.raw_ops.AssignAddVariableOp(resource=total.handle, value=count), assign(in_a_row, run)
    )
    return Verdict(applies, skipped, skipped & (run >= int(limit)), counted)


def alarm(
    verdict: Verdict, squared_norms: tf.Tensor, variables: Sequence[tf.Variable], limit: int
) -> Alarm:
    causes = [f"the first bad gradient is that of {name_of(variable)}" for variable in variables]
    causes.append("the loss is not finite or the gradient's norm overflows")
    steps = "a step was" if limit == 1 else f"{limit} steps in a row were"
    messages = [
        f"training stopped because {steps} not finite: {cause}. Those updates were not applied; "
        "lower learning_rate, or look for NaN and huge values in the data"
        for cause in causes
    ]
    # Of equal values, argmin gives the first.
    good = tf.concat([tf.cast(tf.math.is_finite(squared_norms), tf.int32), [0]], 0)
    return Alarm(verdict.fatal, tf.argmin(good), messages)


class AlarmHook(tf.compat.v1.train.SessionRunHook):
    """Raises the alarm as a `NonFiniteError`, which an op in the graph cannot do."""

    def __init__(self, alarm: Alarm) -> None:
        self._messages = alarm.messages
        self._request = tf.compat.v1.train.SessionRunArgs(tf.where(alarm.fatal, alarm.culprit, -1))

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        return self._request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if run_values.results >= 0:
            raise NonFiniteError(self._messages[run_values.results])

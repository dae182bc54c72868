"""The graph's clock: the global step, and the micro-batch within that step."""

import contextlib
import dataclasses

import tensorflow as tf

from zoo.bridge.graph import global_step_reads
from zoo.train_op import replicas, state

_CLOCK = ("zoo", "clock")


@dataclasses.dataclass(frozen=True)
class _Clock:
    step_variable: tf.Variable
    micro_step_variable: tf.Variable
    # Read once in a run, before either variable is written.
    step: tf.Tensor
    micro_step: tf.Tensor


def global_step() -> tf.Tensor:
    """int64: the steps that had ended when this `Session.run` began."""
    return _clock().step


def micro_step() -> tf.Tensor:
    """int64: the index of this `Session.run`'s micro-batch within its step."""
    return _clock().micro_step


def is_last_micro_step(accumulate_steps: int) -> tf.Tensor:
    if accumulate_steps == 1:
        return tf.constant(True)
    return micro_step() >= int(accumulate_steps) - 1


def advance(step: tf.Tensor, last_micro_step: tf.Tensor) -> tf.Operation:
    """Sets the global step, and moves on to the next micro-batch."""
    clock = _clock()
    following = tf.where(last_micro_step, tf.zeros([], tf.int64), clock.micro_step + 1)
    with tf.control_dependencies([clock.step, clock.micro_step, *global_step_reads()]):
        # An increment, because asynchronous workers share the variable.
        increment = tf.cast(step - clock.step, clock.step_variable.dtype)
        added = state.add(clock.step_variable, increment)
        return tf.group(added, state.assign(clock.micro_step_variable, following))


def _clock() -> _Clock:
    with state.top_level():
        if clocks := tf.compat.v1.get_collection(_CLOCK):
            return clocks[0]
        root = tf.compat.v1.VariableScope(reuse=False)
        with tf.compat.v1.variable_scope(root, auxiliary_name_scope=False):
            step = tf.compat.v1.train.get_or_create_global_step()
        micro = state.create(f"{state.PREFIX}micro_step", lambda: tf.zeros([], tf.int64))
    # A TPU takes many steps in one loop, and each must read the clock anew.
    with contextlib.nullcontext() if replicas.is_shard() else state.top_level():
        clock = _Clock(step, micro, tf.cast(state.read(step), tf.int64), state.read(micro))
        tf.compat.v1.add_to_collection(_CLOCK, clock)
    return clock

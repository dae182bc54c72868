"""Exponential moving averages of the weights: kept in training, and restored in their place."""

import logging
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from zoo.kernels import library
from zoo.train_op import adapters, rows
from zoo.train_op.optimizers import VariableUpdate
from zoo.train_op.replicas import kernel_may_write
from zoo.train_op.state import PREFIX, State, assign, has_handle, name_of, read, slot_name, when

UPDATES = "updates"  # the count of steps that were applied
_AVERAGE = "average"
_BYTES_AT_ONCE = 16 << 20  # of weights to restore


def average_name(variable_name: str) -> str:
    """Where a checkpoint holds the average of this variable, if it has one."""
    return slot_name(_AVERAGE, variable_name.removesuffix(":0"))


def saved_averages(checkpoint: Any) -> dict[str, str]:
    """The name of each average in a `tf.train.load_checkpoint` reader, by its variable's name.

    There are none before the first update, when they may lag behind a warm start.
    """
    names = checkpoint.get_variable_to_shape_map()
    if not any(checkpoint.get_tensor(n) for n in names if n.startswith(PREFIX + UPDATES)):
        return {}
    prefix = average_name("")
    return {name.removeprefix(prefix): name for name in names if name.startswith(prefix)}


def start_averages(variables: Sequence[tf.Variable], earlier: tf.Tensor, state: State) -> tf.Tensor:
    """Copies the weights before the first update: a warm start may have replaced them."""

    def average_of(variable: tf.Variable) -> tf.Variable:
        return state.slot(_AVERAGE, variable, lambda: variable.initial_value)

    averages = [average_of(variable) for variable in variables]
    return when(tf.equal(earlier, 0), lambda: map(assign, averages, map(read, variables)))


def update_averages(
    updates: Sequence[VariableUpdate], earlier: tf.Tensor, decay: float
) -> list[tf.Operation]:
    """`earlier` counts the steps that were applied before. Every row moves, touched or not."""
    rate = tf.maximum(1.0 - decay, 9.0 / (10.0 + tf.cast(earlier, tf.float32)))

    def move(update: VariableUpdate) -> tf.Operation:
        variable, average = update.variable, update.slot(_AVERAGE)
        if kernel_may_write(variable):
            is_table = rows.is_sparse(update.gradient)
            return library.ops().zoo_average(average.handle, variable.handle, rate, is_table)
        return rows.descend(average, rate, read(average) - read(variable))

    return list(map(move, updates))


class LearntWeightsSaver(tf.compat.v1.train.Saver):
    """Restores each variable from its average if it has one, and merges any adapter into it.

    Only the checkpoint knows which variables were trained. Saving is unchanged, so an export holds
    the resulting weights under the model's own names.
    """

    def __init__(self, *, averaged: bool) -> None:
        super().__init__(sharded=True)
        self._averaged = averaged
        strategy = tf.distribute.get_strategy()
        self._loaders = {}
        with tf.name_scope("restore_averages"):
            for variable in tf.compat.v1.global_variables():
                if variable.dtype.is_floating and has_handle(variable):
                    value = tf.compat.v1.placeholder(variable.dtype, variable.shape)
                    copies = strategy.experimental_local_results(variable)
                    self._loaders[name_of(variable)] = value, [assign(c, value) for c in copies]

    def restore(self, sess: tf.compat.v1.Session, save_path: str) -> None:
        super().restore(sess, save_path)
        checkpoint = tf.train.load_checkpoint(save_path)
        names = checkpoint.get_variable_to_shape_map()
        if self._averaged and not any(name.startswith(average_name("")) for name in names):
            logging.getLogger(__name__).warning(
                "%s holds no averaged weights, so the raw ones are used", save_path
            )
        averages = saved_averages(checkpoint) if self._averaged else {}
        feeds, loads = {}, []
        changed = self._loaders.keys() & {*averages, *adapters.adapted_kernels(checkpoint)}
        for name in sorted(changed):
            value, assignments = self._loaders[name]
            feeds[value] = adapters.merged(checkpoint, name, averages)
            loads += assignments
            if sum(one.nbytes for one in feeds.values()) > _BYTES_AT_ONCE:
                sess.run(loads, feeds)
                feeds, loads = {}, []
        sess.run(loads, feeds)

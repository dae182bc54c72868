"""Sums over the micro-batches of a step."""

from collections.abc import Sequence

import tensorflow as tf

from hooks.signals import Gradient
from zoo.train_op import rows
from zoo.train_op.batch import Batch
from zoo.train_op.state import State, read, when


def accumulate(
    batch: Batch, variables: Sequence[tf.Variable], last: tf.Tensor, state: State
) -> tuple[Batch, tf.Tensor]:
    """The step's sums so far, and the op that keeps them, or clears them after the last."""
    stores: list[tuple[tf.Variable, Gradient]] = []  # each with the sum that it now holds

    def add(store: tf.Variable, value: tf.Tensor) -> tf.Tensor:
        added = tf.raw_ops.AssignAddVariableOp(resource=store.handle, value=value)
        with tf.control_dependencies([added]):
            stores.append((store, read(store)))
        return stores[-1][1]

    def add_rows(variable: tf.Variable, gradient: tf.IndexedSlices) -> tf.IndexedSlices:
        """The sum has the rows that any micro-batch touched, and no others are read or written."""
        store = state.slot("accumulated", variable)
        touched = state.slot("accumulated_rows", variable, lambda: tf.zeros(variable.shape[:1]))
        added = [
            tf.raw_ops.ResourceScatterAdd(resource=v.handle, indices=gradient.indices, updates=x)
            for v, x in ((store, gradient.values), (touched, tf.ones(tf.shape(gradient.indices))))
        ]
        with tf.control_dependencies(added):
            counts = read(touched)
            indices = tf.reshape(tf.where(counts > 0), [-1])
            values = tf.raw_ops.ResourceGather(
                resource=store.handle, indices=indices, dtype=store.dtype
            )
        total = tf.IndexedSlices(values, indices, tf.constant(variable.shape.as_list(), tf.int64))
        stores.extend([(store, total), (touched, counts)])
        return total

    def clear(store: tf.Variable, held: Gradient) -> tf.Operation:
        shape = tf.shape(held.values) if rows.is_sparse(held) else store.shape
        return rows.assign(store, held, tf.zeros(shape, store.dtype))

    total = Batch(
        add(state.shared("accumulated_loss", 0.0), batch.loss),
        add(state.shared("accumulated_weight", 0.0), batch.weight),
        [
            add_rows(variable, gradient)
            if rows.is_sparse(gradient)
            else add(state.slot("accumulated", variable), gradient)
            for variable, gradient in zip(variables, batch.gradients, strict=True)
        ],
    )
    with tf.control_dependencies([rows.values(held) for _, held in stores]):
        return total, when(last, lambda: [clear(store, held) for store, held in stores])

"""A loss and its gradients, kept as weighted sums until every part of a step is in."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from hooks.signals import Gradient
from zoo.train_op import rows
from zoo.train_op.state import State, add, read, when


class LossAndGradients(NamedTuple):
    loss: tf.Tensor
    weight: tf.Tensor
    gradients: list[Gradient]
    factors: list[tf.Tensor]  # K-FAC's, which are averaged as the gradients are

    def weighted_sum(self) -> "LossAndGradients":
        """From means to sums. A batch of weight 0 adds nothing, even if its mean is 0/0."""

        def weigh(mean: tf.Tensor) -> tf.Tensor:
            return tf.math.multiply_no_nan(mean, tf.cast(self.weight, mean.dtype))

        gradients = [rows.transform(gradient, weigh) for gradient in self.gradients]
        return LossAndGradients(
            weigh(self.loss), self.weight, gradients, [*map(weigh, self.factors)]
        )

    def mean(self) -> "LossAndGradients":
        factor = tf.math.divide_no_nan(1.0, self.weight)
        gradients = [rows.scale(gradient, factor) for gradient in self.gradients]
        factors = [one * factor for one in self.factors]
        return LossAndGradients(self.loss * factor, self.weight, gradients, factors)


def accumulate(
    batch: LossAndGradients, variables: Sequence[tf.Variable], last: tf.Tensor, state: State
) -> tuple[LossAndGradients, tf.Tensor]:
    """The step's sums so far, and the op that keeps them, or clears them after the last."""
    stores: list[tuple[tf.Variable, Gradient]] = []  # each with the sum that it now holds

    def add_dense(store: tf.Variable, value: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([add(store, value)]):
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

    def add_factor(number: int, factor: tf.Tensor) -> tf.Tensor:
        zeros = functools.partial(tf.zeros, factor.shape)
        return add_dense(state.slot(f"accumulated_factor{number}", variables[0], zeros), factor)

    total = LossAndGradients(
        add_dense(state.shared("accumulated_loss", 0.0), batch.loss),
        add_dense(state.shared("accumulated_weight", 0.0), batch.weight),
        [
            add_rows(variable, gradient)
            if rows.is_sparse(gradient)
            else add_dense(state.slot("accumulated", variable), gradient)
            for variable, gradient in zip(variables, batch.gradients, strict=True)
        ],
        [add_factor(*numbered) for numbered in enumerate(batch.factors)],
    )
    with tf.control_dependencies([rows.values(held) for _, held in stores]):
        return total, when(last, lambda: [clear(store, held) for store, held in stores])

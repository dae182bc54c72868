"""Adam (Kingma and Ba, 2015) and LAMB (You et al., 2020)."""

from collections.abc import Sequence

import tensorflow as tf

from zoo.hparams.train_op import TrainOpHParams
from zoo.kernels import library
from zoo.train_op import counters, rows, schedules
from zoo.train_op.optimizers.per_variable import VariableUpdate
from zoo.train_op.regularization import weight_decay
from zoo.train_op.replicas import kernel_may_write
from zoo.train_op.state import State, assign, read


def is_fused(optimizer: str, variable: tf.Variable) -> bool:
    """Our kernel needs no dense gradient to move all of a table's rows."""
    return optimizer in ("adam", "adamw") and kernel_may_write(variable)


def includes_decay(optimizer: str, update: VariableUpdate) -> bool:
    """LAMB has the weight decay inside its trust ratio, and our kernel in its one pass."""
    return optimizer == "lamb" or is_fused(optimizer, update.variable)


class Adam:
    def __init__(self, hparams: TrainOpHParams, state: State) -> None:
        self._is_lamb, self._decay = hparams.optimizer == "lamb", weight_decay(hparams)
        self._moves_all_rows = not hparams.sparse_updates
        self._beta1 = schedules.beta1(hparams, counters.global_step())
        self._beta2 = tf.constant(hparams.beta2, tf.float32)
        # Running products, which correct the bias exactly even when beta1 moves.
        first, second = state.shared("beta1_power", 1.0), state.shared("beta2_power", 1.0)
        self._beta1_power, self._beta2_power = read(first) * self._beta1, read(second) * self._beta2
        self._writes = [assign(first, self._beta1_power), assign(second, self._beta2_power)]
        # The kernel adds epsilon to the uncorrected root. Scaled so, it is the paper's epsilon.
        root = tf.sqrt(1 - self._beta2_power)
        self._epsilon = hparams.epsilon * root
        self._correction = root / (1 - self._beta1_power)

    def step(self, updates: Sequence[VariableUpdate]) -> list[tf.Operation]:
        moved = [self._move(update) for update in updates]
        return [*self._writes, *moved]

    def _move(self, update: VariableUpdate) -> tf.Operation:
        if not self._is_lamb and kernel_may_write(update.variable):
            return self._fused(update)
        if not self._is_lamb and not rows.is_sparse(update.gradient):
            return self._stock(update)
        gradient, rate = rows.values(update.gradient), update.rate
        m, keep_m = update.blend("m", gradient, self._beta1)
        v, keep_v = update.blend("v", tf.square(gradient), self._beta2)
        direction = update.cast(self._correction) * m / (tf.sqrt(v) + update.cast(self._epsilon))
        if self._is_lamb and update.parameter.decays:  # biases and norms take a plain Adam step
            weights = rows.read(update.variable, update.gradient)
            if self._decay:
                direction += self._decay * weights
            size, length = tf.nn.l2_loss(weights), tf.nn.l2_loss(direction)
            rate *= tf.where((size > 0) & (length > 0), tf.sqrt(size / length), update.cast(1.0))
        placed = rows.transform(update.gradient, lambda _: direction)
        return tf.group(keep_m, keep_v, rows.descend(update.variable, rate, placed))

    def _fused(self, update: VariableUpdate) -> tf.Operation:
        decay = self._decay if update.parameter.decays else 0.0
        rate, kept = update.rate * self._correction, 1 - update.rate * decay
        factor = tf.cast(update.clipped.factor, tf.float32)
        inputs = [
            *(v.handle for v in (update.variable, update.slot("m"), update.slot("v"))),
            update.clipped.values,
            tf.stack([rate, self._beta1, self._beta2, self._epsilon, kept, factor]),
        ]
        if not rows.is_sparse(update.gradient):
            return library.ops().zoo_adam(*inputs)
        touched, height = tf.cast(update.gradient.indices, tf.int64), update.variable.shape[0]
        return library.ops().zoo_adam_of_rows(*inputs, touched, height, self._moves_all_rows)

    def _stock(self, update: VariableUpdate) -> tf.Operation:
        return update.apply(
            "Adam",
            {"m": "m", "v": "v"},
            beta1_power=update.cast(self._beta1_power),
            beta2_power=update.cast(self._beta2_power),
            beta1=update.cast(self._beta1),
            beta2=update.cast(self._beta2),
            epsilon=update.cast(self._epsilon),
        )

"""L2 in the loss, and decoupled weight decay (Loshchilov and Hutter, 2019)."""

from collections.abc import Sequence

import tensorflow as tf

from hooks.signals import Gradient
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import rows
from zoo.train_op.selection import Parameter

_ADAMW_WEIGHT_DECAY = 0.01


def l2_loss(
    gradients: Sequence[Gradient], parameters: Sequence[Parameter], l2: float
) -> tf.Tensor | None:
    pairs = zip(gradients, parameters, strict=True)
    weights = [rows.read(p.variable, gradient) for gradient, p in pairs if l2 and p.decays]
    return l2 / 2 * tf.reduce_sum(rows.squared_norms(weights)) if weights else None


def add_l2_gradients(
    gradients: Sequence[Gradient], parameters: Sequence[Parameter], l2: float
) -> list[Gradient]:
    """Added once a step, after the combining, so that no micro-batch or replica repeats it."""

    def add(gradient: Gradient, variable: tf.Variable) -> Gradient:
        return rows.transform(gradient, lambda x: x + l2 * rows.read(variable, gradient))

    pairs = zip(gradients, parameters, strict=True)
    return [add(gradient, p.variable) if p.decays else gradient for gradient, p in pairs]


def weight_decay(hparams: TrainOpHParams) -> float:
    if hparams.weight_decay is None:
        return _ADAMW_WEIGHT_DECAY if hparams.optimizer == "adamw" else 0.0
    return hparams.weight_decay


def shrink(variable: tf.Variable, gradient: Gradient, fraction: tf.Tensor) -> tf.Operation:
    kept = 1 - tf.cast(fraction, variable.dtype)
    return rows.assign(variable, gradient, kept * rows.read(variable, gradient))

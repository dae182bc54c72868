"""What an optimizer is given."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from hooks.signals import Gradient
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import rows
from zoo.train_op.regularization import weight_decay
from zoo.train_op.selection import Parameter
from zoo.train_op.state import State


@dataclasses.dataclass(frozen=True, eq=False)
class Target:
    variable: tf.Variable
    gradient: Gradient  # clipped, and with no row twice
    rate: tf.Tensor  # the schedule's, times the group's factor
    decays: bool
    weight_decay: float

    def cast(self, value: tf.Tensor | float) -> tf.Tensor:
        if tf.is_tensor(value):
            return tf.cast(value, self.variable.dtype)
        return tf.constant(value, self.variable.dtype)

    def run_kernel(self, dense: Any, sparse: Any, **inputs: Any) -> tf.Operation:
        inputs["var"] = self.variable.handle
        if rows.is_sparse(self.gradient):
            return sparse(grad=self.gradient.values, indices=self.gradient.indices, **inputs)
        return dense(grad=self.gradient, **inputs)


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    targets: Sequence[Target]
    hparams: TrainOpHParams
    state: State
    updates: tf.Tensor  # int64: how many came before this one


def targets(
    gradients: Sequence[Gradient],
    parameters: Sequence[Parameter],
    rate: tf.Tensor,
    hparams: TrainOpHParams,
) -> list[Target]:
    def target(gradient: Gradient, parameter: Parameter) -> Target:
        factor = parameter.group.learning_rate_factor
        return Target(
            parameter.variable,
            gradient,
            tf.cast(rate if factor == 1 else rate * factor, parameter.variable.dtype),
            parameter.decays,
            weight_decay(hparams) if parameter.decays else 0.0,
        )

    return list(map(target, gradients, parameters))

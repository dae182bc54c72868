"""One variable's update, and the optimizers that treat each variable by itself."""

import copy
from typing import Any

import tensorflow as tf

from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import rows
from zoo.train_op.selection import Parameter
from zoo.train_op.state import State


class VariableUpdate:
    def __init__(
        self, parameter: Parameter, clipped: rows.Scaled, rate: tf.Tensor, state: State
    ) -> None:
        self.variable, self.parameter, self._state = parameter.variable, parameter, state
        self.clipped, self.gradient = clipped, clipped.product  # no row comes twice
        factor = parameter.group.learning_rate_factor
        self.rate = self.cast(rate if factor == 1 else rate * factor)

    def cast(self, value: tf.Tensor | float) -> tf.Tensor:
        convert = tf.cast if tf.is_tensor(value) else tf.constant
        return convert(value, self.variable.dtype)

    def along(self, direction: tf.Tensor) -> "VariableUpdate":
        """The same, with this in place of the gradient."""
        other = copy.copy(self)
        other.clipped, other.gradient = rows.Scaled(direction), direction
        return other

    def slot(self, kind: str) -> tf.Variable:
        return self._state.slot(kind, self.variable)

    def blend(
        self, kind: str, value: tf.Tensor, decay: tf.Tensor | float
    ) -> tuple[tf.Tensor, tf.Operation]:
        """Moves a slot's touched rows towards `value`: the result, and the op that keeps it."""
        earlier = rows.read(self.slot(kind), self.gradient)
        blended = earlier + (1 - self.cast(decay)) * (value - earlier)
        return blended, rows.assign(self.slot(kind), self.gradient, blended)

    def apply(self, name: str, slots: dict[str, str], **inputs: Any) -> tf.Operation:
        """TensorFlow's ResourceApply op of this name. `slots` has the kind of each of its slots."""
        inputs |= {key: self.slot(kind).handle for key, kind in slots.items()}
        inputs |= {"var": self.variable.handle, "grad": rows.values(self.gradient)}
        inputs.setdefault("lr", self.rate)
        if not rows.is_sparse(self.gradient):
            return getattr(tf.raw_ops, f"ResourceApply{name}")(**inputs)
        sparse = getattr(tf.raw_ops, f"ResourceSparseApply{name}")
        return sparse(indices=self.gradient.indices, **inputs)


def sgd(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    return rows.descend(update.variable, update.rate, update.gradient)


def momentum(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    slots, mu = {"accum": "velocity"}, update.cast(hparams.momentum)
    return update.apply("Momentum", slots, momentum=mu, use_nesterov=hparams.nesterov)


def adagrad(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    slots = {"accum": "sum_of_squares"}
    return update.apply("AdagradV2", slots, epsilon=update.cast(hparams.epsilon))


def rmsprop(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    slots = {"ms": "mean_square", "mom": "last_step"}
    rho, mu, epsilon = map(update.cast, (hparams.rho, hparams.rmsprop_momentum, hparams.epsilon))
    return update.apply("RMSProp", slots, rho=rho, momentum=mu, epsilon=epsilon)


def adadelta(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    slots = {"accum": "mean_square", "accum_update": "mean_square_step"}
    rho, epsilon = map(update.cast, (hparams.rho, hparams.epsilon))
    return update.apply("Adadelta", slots, rho=rho, epsilon=epsilon)


def variance_clip(update: VariableUpdate, hparams: TrainOpHParams) -> tf.Operation:
    """SGD that shrinks each coordinate whose gradient strays further from its mean than usual."""
    gradient = rows.values(update.gradient)
    mean, keep_mean = update.blend("m", gradient, hparams.beta1)
    deviation = tf.math.squared_difference(gradient, mean)
    variance, keep_variance = update.blend("variance", deviation, hparams.beta2)
    factors = tf.minimum(variance / (deviation + hparams.epsilon), 1.0)
    moved = rows.descend(update.variable, update.rate, rows.scale(update.gradient, factors))
    return tf.group(keep_mean, keep_variance, moved)


OPTIMIZERS = {f.__name__: f for f in (sgd, momentum, adagrad, rmsprop, adadelta, variance_clip)}

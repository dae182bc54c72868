"""Adam (Kingma and Ba, 2015) and LAMB (You et al., 2020)."""

import tensorflow as tf

from zoo.kernels import library
from zoo.train_op import counters, rows, schedules
from zoo.train_op.optimizers.step import Step, Target
from zoo.train_op.replicas import kernel_may_write
from zoo.train_op.state import assign, read


def adam(step: Step) -> list[tf.Operation]:
    moments = _Moments(step)
    for target in step.targets:
        if kernel_may_write(target.variable):
            moments.run_own_kernel(target)
        elif rows.is_sparse(target.gradient):
            moments.descend(target, target.rate, moments.direction(target))
        else:
            moments.run_stock_kernel(target)
    return moments.writes


def lamb(step: Step) -> list[tf.Operation]:
    moments = _Moments(step)
    for target in step.targets:
        direction, rate = moments.direction(target), target.rate
        if target.decays:  # biases and norms take a plain Adam step
            weights = rows.read(target.variable, target.gradient)
            if target.weight_decay:
                direction += target.weight_decay * weights
            size, length = tf.nn.l2_loss(weights), tf.nn.l2_loss(direction)
            rate *= tf.where((size > 0) & (length > 0), tf.sqrt(size / length), target.cast(1.0))
        moments.descend(target, rate, direction)
    return moments.writes


def includes_decay(optimizer: str, target: Target) -> bool:
    """LAMB has the weight decay inside its trust ratio, and our kernel in its one pass."""
    is_adam = optimizer in ("adam", "adamw")
    return optimizer == "lamb" or (is_adam and kernel_may_write(target.variable))


class _Moments:
    def __init__(self, step: Step) -> None:
        self._state = step.state
        self.writes: list[tf.Operation] = []
        self._beta1 = schedules.beta1(step.hparams, counters.global_step())
        self._beta2 = tf.constant(step.hparams.beta2, tf.float32)
        # Running products, which correct the bias exactly even when beta1 moves.
        self._beta1_power = self._multiply("beta1_power", self._beta1)
        self._beta2_power = self._multiply("beta2_power", self._beta2)
        # The kernel adds epsilon to the uncorrected root. Scaled so, it is the paper's epsilon.
        root = tf.sqrt(1 - self._beta2_power)
        self._epsilon = step.hparams.epsilon * root
        self._correction = root / (1 - self._beta1_power)

    def run_own_kernel(self, target: Target) -> None:
        rate, kept = target.rate * self._correction, 1 - target.rate * target.weight_decay
        values, factor = rows.unscaled(target.gradient)
        inputs = [
            target.variable.handle,
            *(self._state.slot(kind, target.variable).handle for kind in ("m", "v")),
            values,
            tf.stack([rate, self._beta1, self._beta2, self._epsilon, kept, factor]),
        ]
        if rows.is_sparse(target.gradient):
            indices = tf.cast(target.gradient.indices, tf.int64)
            self.writes.append(library.ops().zoo_adam_of_rows(*inputs, indices))
        else:
            self.writes.append(library.ops().zoo_adam(*inputs))

    def run_stock_kernel(self, target: Target) -> None:
        write = tf.raw_ops.ResourceApplyAdam(
            var=target.variable.handle,
            m=self._state.slot("m", target.variable).handle,
            v=self._state.slot("v", target.variable).handle,
            beta1_power=target.cast(self._beta1_power),
            beta2_power=target.cast(self._beta2_power),
            lr=target.rate,
            beta1=target.cast(self._beta1),
            beta2=target.cast(self._beta2),
            epsilon=target.cast(self._epsilon),
            grad=target.gradient,
        )
        self.writes.append(write)

    def direction(self, target: Target) -> tf.Tensor:
        gradient = rows.values(target.gradient)
        m = self._blend("m", target, gradient, self._beta1)
        v = self._blend("v", target, tf.square(gradient), self._beta2)
        return target.cast(self._correction) * m / (tf.sqrt(v) + target.cast(self._epsilon))

    def descend(self, target: Target, rate: tf.Tensor, direction: tf.Tensor) -> None:
        placed = rows.transform(target.gradient, lambda _: direction)
        self.writes.append(rows.descend(target.variable, rate, placed))

    def _blend(self, kind: str, target: Target, value: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
        slot = self._state.slot(kind, target.variable)
        blended, write = rows.blend(slot, target.gradient, value, target.cast(beta))
        self.writes.append(write)
        return blended

    def _multiply(self, name: str, factor: tf.Tensor) -> tf.Tensor:
        variable = self._state.shared(name, 1.0)
        product = read(variable) * factor
        self.writes.append(assign(variable, product))
        return product

"""Dense and sparse gradients behind one face. A sparse gradient only ever touches its own rows."""

from collections.abc import Callable

import tensorflow as tf

from hooks.signals import Gradient
from zoo.kernels import library
from zoo.train_op import state


def is_sparse(gradient: Gradient) -> bool:
    return isinstance(gradient, tf.IndexedSlices)


def values(gradient: Gradient) -> tf.Tensor:
    return gradient.values if is_sparse(gradient) else gradient


def transform(gradient: Gradient, function: Callable[[tf.Tensor], tf.Tensor]) -> Gradient:
    if is_sparse(gradient):
        return tf.IndexedSlices(function(gradient.values), gradient.indices, gradient.dense_shape)
    return function(gradient)


def scale(gradient: Gradient, factor: tf.Tensor | float) -> Gradient:
    return transform(gradient, lambda x: x * tf.cast(factor, x.dtype))


class Scaled:
    """A gradient times a scalar. Adam's kernel takes the two apart, and so spares a pass."""

    def __init__(self, gradient: Gradient, factor: tf.Tensor | float = 1.0) -> None:
        self.values, self.factor = values(gradient), factor
        self.product = scale(gradient, factor) if tf.is_tensor(factor) or factor != 1 else gradient


def whole(gradient: Scaled, variable: tf.Variable) -> Scaled:
    """As a dense gradient, with zeros in the rows that it lacks."""
    if not is_sparse(gradient.product):
        return gradient
    places = gradient.product.indices[:, tf.newaxis]
    shape = tf.constant(variable.shape.as_list(), places.dtype)
    return Scaled(tf.scatter_nd(places, gradient.values, shape), gradient.factor)


def sum_repeats(gradient: Gradient, may_use_kernel: bool) -> Gradient:
    """Gives each row once. Norms, clipping and the optimizers all rely on that."""
    if not is_sparse(gradient):
        return gradient
    indices, positions = tf.unique(gradient.indices)
    repeated = (gradient.values, positions, tf.size(indices))
    if gradient.values.shape.rank == 2 and may_use_kernel:
        summed = library.shaped(library.ops().zoo_sum_rows(*repeated), [None, repeated[0].shape[1]])
    else:
        summed = tf.math.unsorted_segment_sum(*repeated)
    return tf.IndexedSlices(summed, indices, gradient.dense_shape)


def read(variable: tf.Variable, gradient: Gradient) -> tf.Tensor:
    """The part of the variable that the gradient touches."""
    if is_sparse(gradient):
        return tf.raw_ops.ResourceGather(
            resource=variable.handle, indices=gradient.indices, dtype=variable.dtype
        )
    return state.read(variable)


def assign(variable: tf.Variable, gradient: Gradient, value: tf.Tensor) -> tf.Operation:
    if is_sparse(gradient):
        return tf.raw_ops.ResourceScatterUpdate(
            resource=variable.handle, indices=gradient.indices, updates=value
        )
    return state.assign(variable, value)


def descend(variable: tf.Variable, rate: tf.Tensor, direction: Gradient) -> tf.Operation:
    """variable -= rate * direction"""
    rate = tf.cast(rate, variable.dtype)
    if is_sparse(direction):
        return tf.raw_ops.ResourceScatterSub(
            resource=variable.handle, indices=direction.indices, updates=rate * direction.values
        )
    return tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=direction)


def squared_norms(gradients: list[Gradient]) -> tf.Tensor:
    """float32 [gradients]. A stack, since AddN's order of summation depends on its buffers."""
    return 2.0 * tf.stack([tf.cast(tf.nn.l2_loss(values(g)), tf.float32) for g in gradients])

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


def unscaled(gradient: Gradient) -> tuple[tf.Tensor, tf.Tensor | float]:
    """Its values before the last `scale`, and that factor, for a kernel that can spare the pass."""
    op = values(gradient).op
    if op.type == "Mul" and op.inputs[1].shape.rank == 0:
        return op.inputs[0], op.inputs[1]
    return values(gradient), 1.0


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


def blend(
    average: tf.Variable, gradient: Gradient, value: tf.Tensor, decay: tf.Tensor
) -> tuple[tf.Tensor, tf.Operation]:
    """One step of a moving average on the touched rows: its new value, and the op that keeps it."""
    earlier = read(average, gradient)
    blended = earlier + (1 - decay) * (value - earlier)
    return blended, assign(average, gradient, blended)


def descend(variable: tf.Variable, rate: tf.Tensor, direction: Gradient) -> tf.Operation:
    """variable -= rate * direction"""
    rate = tf.cast(rate, variable.dtype)
    if is_sparse(direction):
        return tf.raw_ops.ResourceScatterSub(
            resource=variable.handle, indices=direction.indices, updates=rate * direction.values
        )
    return tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=direction)


def squared_norms(tensors: list[tf.Tensor]) -> tf.Tensor:
    """float32 [tensors]. A stack, since AddN's order of summation depends on its buffers."""
    return 2.0 * tf.stack([tf.cast(tf.nn.l2_loss(tensor), tf.float32) for tensor in tensors])

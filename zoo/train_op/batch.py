"""A loss and its gradients, kept as weighted sums until every part of a step is in."""

from typing import Any, NamedTuple

import tensorflow as tf

from hooks.signals import Gradient
from zoo.base.errors import ZooError
from zoo.train_op import rows


class Batch(NamedTuple):
    loss: tf.Tensor
    weight: tf.Tensor
    gradients: list[Gradient]


def as_scalar(name: str, value: Any) -> tf.Tensor:
    tensor = tf.cast(value, tf.float32)
    if tensor.shape.rank and tensor.shape.num_elements() != 1:
        raise ZooError(f"{name} must be one number for the whole batch, not shape {tensor.shape}")
    return tensor if tensor.shape.rank == 0 else tf.reshape(tensor, [])


def weighted_sum(batch: Batch) -> Batch:
    """From means to sums. A batch of weight 0 adds nothing, even if its mean is 0/0."""

    def weigh(mean: tf.Tensor) -> tf.Tensor:
        return tf.math.multiply_no_nan(mean, tf.cast(batch.weight, mean.dtype))

    gradients = [rows.transform(gradient, weigh) for gradient in batch.gradients]
    return Batch(weigh(batch.loss), batch.weight, gradients)


def mean(total: Batch) -> Batch:
    share = tf.math.divide_no_nan(1.0, total.weight)
    return Batch(total.loss * share, total.weight, [rows.scale(g, share) for g in total.gradients])

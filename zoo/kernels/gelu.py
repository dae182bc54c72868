"""The exact GELU."""

import tensorflow as tf

from zoo.kernels import library


def gelu(x: tf.Tensor) -> tf.Tensor:
    return library.shaped(library.ops().zoo_gelu(x).y, x.shape)


@tf.RegisterGradient("ZooGelu")
def _gradients(op: tf.Operation, upstream: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    slope = tf.raw_ops.PreventGradient(input=op.outputs[1])  # a second derivative would be wrong
    return library.gradients_of_first(op, upstream * slope)

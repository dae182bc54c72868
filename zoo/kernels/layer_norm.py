"""Layer normalisation."""

import tensorflow as tf

from zoo.kernels import library


def layer_norm(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: float) -> tf.Tensor:
    return library.shaped(library.ops().zoo_layer_norm(x, scale, offset, epsilon).y, x.shape)


@tf.RegisterGradient("ZooLayerNorm")
def _gradients(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    found = library.ops().zoo_layer_norm_gradient(upstream, *op.outputs[1:], op.inputs[1])
    return library.gradients_of_first(op, *found)

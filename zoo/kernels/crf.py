"""The log-likelihood of zoo/layers/crf.py."""

import tensorflow as tf

from zoo.kernels import library


def log_likelihood(
    scores: tf.Tensor, transitions: tf.Tensor, states: tf.Tensor, length: tf.Tensor
) -> tf.Tensor:
    whole_numbers = (tf.cast(x, tf.int32) for x in (states, length))
    found = library.ops().zoo_crf(scores, transitions, *whole_numbers)
    return library.shaped(found.log_likelihood, scores.shape[:1])


@tf.RegisterGradient("ZooCrf")
def _gradients(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    found = library.ops().zoo_crf_gradient(*op.inputs, *op.outputs[1:], upstream)
    return library.gradients_of_first(op, *found)

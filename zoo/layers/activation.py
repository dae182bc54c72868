"""The nonlinearity."""

import tensorflow as tf

from hooks import signals


def relu(x: tf.Tensor, layer: str) -> tf.Tensor:
    """The hooks watch the result, under the name of the layer that gave `x`."""
    y = tf.nn.relu(x)
    signals.record_activation(layer, y, rectified=True)
    return y

"""Layer normalisation (Ba et al., 2016)."""

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.layers.variables import constant, variable


def layer_norm(x: tf.Tensor, epsilon: float, name: str) -> tf.Tensor:
    """[N, units] -> [N, units], computed in float32."""
    with tf.compat.v1.variable_scope(name):
        scale = variable("scale", [x.shape[-1]], constant(1.0))
        offset = variable("offset", [x.shape[-1]], constant(0.0))
    exact = tf.cast(x, tf.float32)
    if library.suit(exact):
        return tf.cast(fused.layer_norm(exact, scale, offset, epsilon), x.dtype)
    centred = exact - tf.reduce_mean(exact, axis=1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
    normal = centred * tf.math.rsqrt(variance + epsilon)
    return tf.cast(tf.nn.bias_add(normal * scale, offset), x.dtype)

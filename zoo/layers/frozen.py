"""The seam between a frozen network and the layers that learn on top of it."""

import tensorflow as tf

from input_fns.store.shards import VECTORS, Tensors
from zoo.layers.packing import Packing


def from_cache(features: Tensors, x: tf.Tensor, packing: Packing | None = None) -> tf.Tensor:
    """`x` [B, size], or packed tokens [N, size], as the cache has it if the batch brings that.

    The frozen network is then in the graph only so that checkpoints hold its weights.
    """
    if VECTORS not in features:
        return x
    stored, size = tf.cast(features[VECTORS], x.dtype), x.shape[-1]
    if packing is None:
        return tf.ensure_shape(stored, [stored.shape[0], size])
    stored = tf.pad(stored, [[0, 0], [0, packing.steps * size - tf.shape(stored)[1]]])
    return packing.pack(tf.reshape(stored, [packing.batch, packing.steps, size]))


def at_unit_scale(x: tf.Tensor) -> tf.Tensor:
    """[B, size], with a mean square of 1, so that one learning rate suits every backbone."""
    return tf.math.l2_normalize(x, axis=1) * x.shape[-1] ** 0.5

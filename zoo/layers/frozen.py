"""The seam between a frozen network and the layers that learn on top of it."""

from collections.abc import Sequence

import tensorflow as tf

from input_fns.store.shards import VECTORS, Tensors
from zoo.hparams import HParams
from zoo.layers.dropout import dropout
from zoo.layers.hidden import hidden_layers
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


def probe(x: tf.Tensor, sizes: Sequence[int], hparams: HParams, training: bool) -> tf.Tensor:
    """New layers on a backbone's [B, size], scaled so that one learning rate suits them all."""
    x = tf.math.l2_normalize(x, axis=1) * x.shape[-1] ** 0.5
    return hidden_layers(
        dropout(x, hparams.dropout, training, "backbone"), sizes, hparams, training
    )

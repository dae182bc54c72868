"""Hides pieces as BERT does: 80% of those chosen become [MASK], 10% any piece, and 10% stay."""

import dataclasses
import math
from collections.abc import Mapping

import tensorflow as tf

from input_fns.tokenizers.pieces import PieceVocabulary
from zoo.layers.packing import Packing
from zoo.layers.randomness import step_key

_FIXED_DRAWS = 65_521  # a prime


@dataclasses.dataclass(frozen=True)
class Places:
    """Some positions in each row of a batch."""

    positions: tf.Tensor  # [B, most]
    packing: Packing  # says which of them count

    @classmethod
    def first(cls, order: tf.Tensor, count: tf.Tensor, most: tf.Tensor | int) -> "Places":
        """The first `count` [B] of each row of `order` [B, T]."""
        return cls(order[:, :most], Packing(order.shape[0] or tf.shape(order)[0], most, count))

    def take(self, x: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] -> [M, ...], packed."""
        rows = tf.broadcast_to(tf.range(tf.shape(x)[0])[:, tf.newaxis], tf.shape(self.positions))
        return tf.gather_nd(x, self.packing.pack(tf.stack([rows, self.positions], axis=2)))

    def weights(self) -> tf.Tensor:
        """[M]: 0 for padding, which only static shapes keep."""
        return self.packing.pack(tf.cast(self.packing.present, tf.float32))


def hide(
    features: Mapping[str, tf.Tensor], pieces: PieceVocabulary, rate: float, training: bool
) -> tuple[tf.Tensor, Places]:
    """The changed ids, and the places chosen: new at each step, or else fixed by the text alone."""
    ids = features["ids"]
    steps = tf.shape(ids)[1]
    if training:
        draws = tf.random.stateless_uniform([tf.shape(ids)[0], steps, 3], step_key("masking"))
    else:
        fixed = tf.random.stateless_uniform([_FIXED_DRAWS, 3], [0, 0])
        draws = tf.gather(fixed, (features["key"][:, tf.newaxis] + tf.range(steps)) % _FIXED_DRAWS)
    priority, treatment, other = tf.unstack(draws, axis=2)

    special = [pieces.pad_id, pieces.unknown_id, pieces.cls_id, pieces.sep_id, pieces.mask_id]
    ordinary = tf.reduce_all(tf.not_equal(ids[..., tf.newaxis], special), axis=2)
    ordinary &= tf.sequence_mask(features["length"], steps)
    available = tf.reduce_sum(tf.cast(ordinary, tf.float32), axis=1)
    count = tf.minimum(available, tf.maximum(1.0, tf.round(rate * available)))
    count = tf.cast(count, tf.int32)
    order = tf.argsort(tf.where(ordinary, priority, 2.0))
    chosen = tf.argsort(order) < count[:, tf.newaxis]

    random = tf.cast(other * pieces.vocab_size, tf.int32) % pieces.vocab_size
    changed = tf.where(treatment < 0.8, pieces.mask_id, tf.where(treatment < 0.9, random, ids))
    most = math.ceil(rate * ids.shape[1]) if ids.shape[1] else tf.reduce_max(count)
    hidden = tf.ensure_shape(tf.where(chosen, changed, ids), ids.shape)
    return hidden, Places.first(order, count, most)


def masks_in(ids: tf.Tensor, pieces: PieceVocabulary) -> Places:
    """Where the texts say [MASK], from left to right."""
    is_mask = tf.cast(tf.equal(ids, pieces.mask_id), tf.int32)
    count = tf.reduce_sum(is_mask, axis=1)
    order = tf.argsort(-is_mask, stable=True)
    return Places.first(order, count, tf.maximum(1, tf.reduce_max(count)))

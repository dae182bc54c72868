"""The pieces that a model hides from itself, which are new at each step."""

import tensorflow as tf

from input_fns.store.shards import STRATUM, Tensors
from input_fns.targets.target import Target


class MaskedPieces(Target, name="masked_pieces"):
    kind, is_per_example = None, False

    def encode(self, stored: Tensors) -> tf.Tensor:
        """Zeros that no model reads, so that every batch of `Data` is a pair of tensors."""
        return tf.zeros_like(stored[STRATUM])

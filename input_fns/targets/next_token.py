"""The token that follows each one of a stream. Labels: int32 ids [B, T]."""

import tensorflow as tf

from input_fns.store.shards import Tensors
from input_fns.targets.target import Target


class NextToken(Target, name="next_token"):
    kind, is_per_example = None, False

    def encode(self, stored: Tensors) -> tf.Tensor:
        return stored["ids"][:, 1:]

"""A text to write. Labels: strings [B]. The feature that reads the source also encodes this."""

import dataclasses

import tensorflow as tf

from input_fns.features.source_tokens import TARGET
from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors
from input_fns.targets.target import Target


@dataclasses.dataclass(frozen=True)
class TextLengths:
    mean_bytes: float = 0.0


class WrittenText(Target, name="text"):
    kind, is_per_example = "text", False
    fitted: TextLengths

    def store(self, rows: Rows) -> Tensors:
        return {TARGET: tf.constant(rows.labels, tf.string)}

    def fit(self, training: Shards) -> TextLengths:
        sizes = (tf.strings.length(batch[TARGET]).numpy() for batch in training.batches([TARGET]))
        return TextLengths(sum(int(one.sum()) for one in sizes) / training.examples)

    def encode(self, stored: Tensors) -> tf.Tensor:
        return stored[TARGET]

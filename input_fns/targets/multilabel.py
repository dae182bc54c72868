"""A set of labels for each example. Labels: float32 [B, labels], 1 for each that it has."""

import collections

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors
from input_fns.targets.classes import FittedClasses
from input_fns.targets.target import Target

_BITS = "label_bits"


class LabelSet(Target, name="multilabel"):
    kind = "multilabel"
    fitted: FittedClasses

    def count_labels(self, rows: Rows) -> collections.Counter[str]:
        return collections.Counter(label for labels in rows.labels or () for label in labels)

    def store(self, rows: Rows) -> Tensors:
        present = np.zeros((len(rows), len(self.labels)), bool)
        for row, labels in enumerate(rows.labels or ()):
            present[row, [self.ids[label] for label in labels if label in self.ids]] = True
        return {self.key(_BITS): tf.constant(np.packbits(present, axis=1))}

    def fit(self, training: Shards) -> FittedClasses:
        batches = training.batches([self.key(_BITS)])
        counts = sum(self.encode(batch).numpy().sum(axis=0, dtype=int) for batch in batches)
        return FittedClasses(tuple(np.asarray(counts).tolist()))

    def encode(self, stored: Tensors) -> tf.Tensor:
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
        packed = tf.cast(stored[self.key(_BITS)], tf.int32)
        present = tf.reshape(tf.gather(bits, packed), [-1, 8 * packed.shape[1]])
        return present[:, : len(self.labels)]

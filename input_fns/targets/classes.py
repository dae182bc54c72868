"""One class for each example. Labels: int64 ids [B], and -1 for a class that training lacked."""

import collections
import dataclasses

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Rows
from input_fns.store.shards import STRATUM, Shards, Tensors
from input_fns.targets.target import Target

UNSEEN_ID, MISSING_ID = -1, -2  # a class is missing only beside other targets


@dataclasses.dataclass(frozen=True)
class FittedClasses:
    label_counts: tuple[int, ...] = ()  # in the training part


class Classes(Target, name="classes"):
    """Alone, a class is its example's stratum, so nothing more is stored."""

    kind = "classes"
    fitted: FittedClasses

    def count_labels(self, rows: Rows) -> collections.Counter[str]:
        return collections.Counter(label for label in rows.labels or () if label is not None)

    def strata(self, rows: Rows) -> np.ndarray:
        ids = [MISSING_ID if c is None else self.ids.get(c, UNSEEN_ID) for c in rows.labels or ()]
        return np.array(ids, np.int64)

    def store(self, rows: Rows) -> Tensors:
        return {self.key(STRATUM): tf.constant(self.strata(rows))} if self.prefix else {}

    def fit(self, training: Shards) -> FittedClasses:
        counts = np.zeros(len(self.labels), np.int64)
        for batch in training.batches([self.key(STRATUM)]):
            ids = self.encode(batch).numpy()
            counts += np.bincount(ids[ids >= 0], minlength=len(counts))
        return FittedClasses(tuple(counts.tolist()))

    def encode(self, stored: Tensors) -> tf.Tensor:
        return stored[self.key(STRATUM)]

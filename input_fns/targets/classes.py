"""One class for each example. Labels: int64 ids [B], and -1 for a class that training lacked."""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Rows
from input_fns.store.shards import STRATUM, Shards, Tensors
from input_fns.targets.target import Target


@dataclasses.dataclass(frozen=True)
class FittedClasses:
    label_counts: tuple[int, ...] = ()  # in the training part


class Classes(Target, name="classes"):
    """A class is its own stratum, so nothing more is stored."""

    kind = "classes"
    fitted: FittedClasses

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    def strata(self, rows: Rows) -> np.ndarray:
        return np.array([self._ids.get(label, -1) for label in rows.labels or ()], np.int64)

    def fit(self, training: Shards) -> FittedClasses:
        counts = np.zeros(len(self.labels), np.int64)
        for batch in training.batches([STRATUM]):
            counts += np.bincount(batch[STRATUM], minlength=len(counts))
        return FittedClasses(tuple(counts.tolist()))

    def encode(self, stored: Tensors) -> tf.Tensor:
        return stored[STRATUM]

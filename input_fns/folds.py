"""Labelled data, decoded once and cut into the folds of a cross-validation."""

import dataclasses
import functools

import numpy as np

from input_fns import prepare
from input_fns.errors import DataError
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources import LabelledData
from input_fns.sources.source import GROUP, TIME
from input_fns.store import folds
from input_fns.store.shards import HASH, STRATUM, Shards, Subset


@dataclasses.dataclass(frozen=True, eq=False)
class Folds:
    data: LabelledData
    whole: Shards  # in the source's order
    numbers: np.ndarray  # each example's fold, from 1; 0 for one that is only ever learnt from

    @classmethod
    def of(cls, data: LabelledData, schema: Schema, count: int, seed: int) -> "Folds":
        whole, options = prepare.cache_whole(data, schema), data.options
        if options.time_column:
            by, what = TIME, f"times in {options.time_column!r}"
        elif options.group_column:
            by, what = GROUP, f"groups in {options.group_column!r}"
        else:
            by, what = HASH, "examples"
        numbers = _dealt(whole.directory, by, count, seed)
        if not np.bincount(numbers, minlength=count + 1)[1:].all():
            raise DataError(
                f"{data.spec}: has too few different {what} for --folds={count}; lower it"
            )
        return cls(data, whole, numbers)

    def to_learn_from(self, fold: int | None) -> Subset:
        """For the model that is scored on this fold. None stands for the model of all the rows."""
        if fold is None:
            return Subset(self.whole, np.ones(len(self.numbers), bool))
        is_by_time = bool(self.data.options.time_column)
        return Subset(self.whole, self.numbers < fold if is_by_time else self.numbers != fold)

    def to_score(self, fold: int) -> Evaluation:
        return prepare.cache_subset(self.data, Subset(self.whole, self.numbers == fold))


@functools.lru_cache(maxsize=1)  # every fold of every trial asks
def _dealt(directory: str, by: str, count: int, seed: int) -> np.ndarray:
    def column(name: str) -> np.ndarray:
        return np.concatenate([batch[name] for batch in Shards.open(directory).batches([name])])

    if by == TIME:
        return folds.in_time(column(TIME), count)
    return folds.balanced(column(STRATUM), column(by), count, seed)

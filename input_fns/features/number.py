"""A table's numbers. Feature: `numbers`, float32 [B, bins].

The encoding is piecewise-linear (Gorishniy, Rubachev and Babenko, 2022). A number becomes one
value per bin: 0 below the bin, 1 above it, and linear inside. The network can then bend at every
edge as a tree splits, and neither scale nor outliers matter.
"""

import collections
import dataclasses
import itertools
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features import raw_cells
from input_fns.features.feature import Arrays, Feature, Growth, Input, TableFeature, Tables
from input_fns.sources.tables import rewrites
from input_fns.store.shards import Shards, Tensors

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_MOST_BINS = 128
_BINS_IN_ALL_COLUMNS = 8192
_FEWEST_FOR_A_NEW_BIN = 5  # any new sample has a value or two beyond the range of an earlier one

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Bins:
    """Of one column."""

    edges: Sequence[float]
    means: Sequence[float]  # each bin's mean value
    has_missing: bool
    gain: float | None = None  # a donor's, if bins were added to those that it had

    @property
    def scale(self) -> float:
        """However many bins a column has, it then has about the variance of a standard normal."""
        return self.gain or 2.0 / math.sqrt(len(self.means))

    @property
    def is_constant(self) -> bool:
        return self.edges[0] == self.edges[-1]


@dataclasses.dataclass(frozen=True)
class FittedNumbers:
    number_bins: tuple[Bins, ...] = ()


class Numbers(TableFeature, name="number"):
    kind, key = "number", "numbers"
    dtype, missing, example = tf.float32, math.nan, np.ones(1, np.float32)
    grows = True
    fitted: FittedNumbers

    def fit(self, training: Shards) -> FittedNumbers:
        known = self.donor.fitted.number_bins if self.donor else ()
        fitted = _fit_bins(training, self.key, self.settings.number_bins, known)
        if known and known != fitted:
            pairs = zip(self.columns, known, fitted, strict=True)
            names = ", ".join(repr(column.name) for column, old, new in pairs if old != new)
            _log.info("Warm start adds bins for new ranges or missing values of %s.", names)
        for column, bins in zip(self.columns, fitted, strict=True):
            edges = sorted(set(bins.edges))
            is_narrow = edges[-1] - edges[0] < 1e-5 * abs(edges[0])
            if is_narrow and (column.distinct or math.inf) > 2 * len(edges):
                _log.warning(
                    "the values of %r differ only past their 7th digit or so, which float32 does "
                    "not keep; subtract %.6g from them",
                    column.name,
                    edges[0],
                )
        return FittedNumbers(fitted)

    def growth(self, donor: Feature) -> list[Growth]:
        places, flags, start = [], [], 0
        for old, new in zip(donor.fitted.number_bins, self.fitted.number_bins, strict=True):
            below = 0 if old.is_constant else new.edges.index(old.edges[0])
            places.append(start + below + np.arange(len(old.means)))
            start += len(new.means)
            flags += [old.has_missing] if new.has_missing else []
        places.append(start + np.flatnonzero(flags))
        return [Growth(np.concatenate(places), start + len(flags), is_whole=False)]

    def raw_inputs(self) -> list[Input]:
        origins = self.layout.origins()
        columns = dict.fromkeys(origins[column.name] for column in self.columns)
        return [Input(self.input_names[one], tf.string, (), one, "") for one in columns]

    def example_cells(self) -> Arrays:
        cells = {
            name: "2024-01-31" if split.kind == "date" else str([1] * len(split.inputs))
            for name, split in self.layout.split_columns.items()
        }
        return {
            i.name: np.array([cells.get(str(i.column), "1")], object) for i in self.raw_inputs()
        }

    def _unsplit_columns(self) -> dict[rewrites.Rewrites, list[str]]:
        """By their rules, so that a wide table needs no more ops than a narrow one."""
        origins, groups = self.layout.origins(), collections.defaultdict(list)
        for column in (one for one in self.columns if origins[one.name] == one.name):
            groups[rewrites.of_numbers(column, self.layout.style.decimal)].append(column.name)
        return groups

    def parse_cells(self, cells: Tensors) -> Tensors:
        names, layout = self.input_names, self.layout
        found: Tensors = {}
        for rules, columns in self._unsplit_columns().items():
            values = raw_cells.numbers(tf.stack([cells[names[one]] for one in columns]), rules)
            found |= dict(zip(columns, tf.unstack(values), strict=True))
        for name, split in layout.split_columns.items():
            if split.kind == "date":
                rules = rewrites.of_dates(split.order, layout.edition)
                parts = raw_cells.date_parts(cells[names[name]], rules)
            else:
                rules = rewrites.of_lists(layout.style.decimal)
                parts = raw_cells.list_items(cells[names[name]], rules, len(split.inputs))
            found |= dict(zip(split.inputs, tf.unstack(parts, axis=1), strict=False))
        return {one.name: found[str(one.column)] for one in self.inputs()}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return {self.key: piecewise_linear(values[self.key], self.fitted.number_bins)}

    def spell(self, cell: Any) -> str:
        return "" if np.isnan(cell) else f"{cell:.7g}"


def _fit_bins(
    training: Shards, name: str, bins: int | None, known: Sequence[Bins]
) -> tuple[Bins, ...]:
    (columns,) = training.columns[name].shape
    stride = math.ceil(training.examples / min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // columns)))
    parts, has_missing = [], np.zeros(columns, bool)
    for batch in training.batches([name]):
        values = batch[name].numpy()
        has_missing |= np.isnan(values).any(axis=0)
        parts.append(values[::stride].copy())
    sample = np.concatenate(parts)
    if bins is None:
        bins = max(2, min(math.isqrt(len(sample)), _MOST_BINS, _BINS_IN_ALL_COLUMNS // columns))
    finite = (column[np.isfinite(column)] for column in sample.T)
    return tuple(
        _widened(old, values, bins, missing) if old else _fit_column(values, bins, missing)
        for values, missing, old in itertools.zip_longest(finite, has_missing.tolist(), known)
    )


def _widened(old: Bins, values: np.ndarray, bins: int, has_missing: bool) -> Bins:
    """Adds bins beyond either end. Inside the old range they give 0, so nothing changes there."""
    has_missing |= old.has_missing
    if old.is_constant:
        return _fit_column(values, bins, has_missing)

    def edges_from(end: float, beyond: np.ndarray) -> Sequence[float]:
        if len(beyond) < _FEWEST_FOR_A_NEW_BIN:
            return [end]
        share = math.ceil(bins * len(beyond) / len(values))
        return _fit_column(np.append(beyond, end), share, has_missing).edges

    below = edges_from(old.edges[0], values[values < old.edges[0]])[:-1]
    above = edges_from(old.edges[-1], values[values > old.edges[-1]])[1:]
    means = [*[1.0] * len(below), *old.means, *[0.0] * len(above)]
    gain = old.scale if below or above else old.gain
    return Bins([*below, *old.edges, *above], means, has_missing, gain)


def _fit_column(values: np.ndarray, bins: int, has_missing: bool) -> Bins:
    edges = np.unique(values)
    if len(edges) > bins + 1:
        # A column that is mostly zero has few distinct quantiles. The bins that it leaves unused
        # go to the quantiles of its distinct values.
        common = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
        spare = np.linspace(0, 1, bins + 3 - len(common))
        edges = np.union1d(common, np.quantile(edges, spare, method="nearest"))
    if len(edges) < 2:
        return Bins([0.0, 0.0], [0.0], has_missing)
    left, width = edges[:-1].astype(np.float64), np.diff(edges.astype(np.float64))
    means = [np.clip((values - a) / w, 0, 1).mean() for a, w in zip(left, width, strict=True)]
    return Bins(edges.tolist(), np.round(means, 6).tolist(), has_missing)


def piecewise_linear(numbers: tf.Tensor, fitted: Sequence[Bins]) -> tf.Tensor:
    """[B, columns] -> [B, bins + flags], centred. A missing number gives zeros, and its flag."""
    sizes = [len(column.means) for column in fitted]
    edges = [np.array(column.edges, np.float64) for column in fitted]
    left = np.concatenate([e[:-1] for e in edges]).astype(np.float32)
    width = np.concatenate([np.diff(e) for e in edges]).clip(max=3e38).astype(np.float32)
    means = np.concatenate([column.means for column in fitted]).astype(np.float32)
    gain = np.repeat([column.scale for column in fitted], sizes).astype(np.float32)

    def spread(columns: tf.Tensor) -> tf.Tensor:
        """[bins, B]. Gathering whole rows is many times as fast as gathering single values."""
        return tf.gather(tf.transpose(columns), np.repeat(np.arange(len(fitted)), sizes))

    missing = tf.math.is_nan(numbers)
    known = spread(tf.where(missing, 0.0, numbers))
    filled = tf.clip_by_value(
        (known - left[:, None]) / np.where(width, width, 1)[:, None], 0.0, 1.0
    )
    encoded = (filled - means[:, None]) * (gain * (width > 0))[:, None]
    encoded = tf.transpose(encoded * spread(tf.cast(~missing, tf.float32)))
    flagged = [index for index, column in enumerate(fitted) if column.has_missing]
    if not flagged:
        return encoded
    flags = tf.gather(missing, flagged, axis=1)
    return tf.concat([encoded, tf.cast(flags, tf.float32)], axis=1)

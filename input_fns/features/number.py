"""A table's numbers. Feature: `numbers`, float32 [B, bins].

The encoding is piecewise-linear (Gorishniy, Rubachev and Babenko, 2022). A number becomes one
value per bin: 0 below the bin, 1 above it, and linear inside. The network can then bend at every
edge as a tree splits, and neither scale nor outliers matter.
"""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import TableFeature, Tables
from input_fns.store.shards import Shards, Tensors

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_MOST_BINS = 128
_BINS_IN_ALL_COLUMNS = 8192

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Bins:
    """Of one column."""

    edges: Sequence[float]
    means: Sequence[float]  # each bin's mean value
    has_missing: bool


@dataclasses.dataclass(frozen=True)
class FittedNumbers:
    number_bins: tuple[Bins, ...] = ()


class Numbers(TableFeature, name="number"):
    kind, key = "number", "numbers"
    dtype, missing, example = tf.float32, math.nan, np.ones(1, np.float32)
    fitted: FittedNumbers

    def fit(self, training: Shards) -> FittedNumbers:
        fitted = _fit_bins(training, self.key, self.settings.number_bins)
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

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return {self.key: piecewise_linear(values[self.key], self.fitted.number_bins)}

    def spell(self, cell: Any) -> str:
        return "" if np.isnan(cell) else f"{cell:.7g}"


def _fit_bins(training: Shards, name: str, bins: int | None) -> tuple[Bins, ...]:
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
    return tuple(
        _fit_column(column[np.isfinite(column)], bins, bool(missing))
        for column, missing in zip(sample.T, has_missing, strict=True)
    )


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
    # However many bins a column has, it then has about the variance of a standardised number.
    gain = np.repeat(2.0 / np.sqrt(sizes), sizes).astype(np.float32)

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

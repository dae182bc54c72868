"""Piecewise-linear encoding of numbers (Gorishniy, Rubachev and Babenko, 2022).

A number becomes one value per bin: 0 below the bin, 1 above it, and linear inside. The network
can then bend at every edge as a tree splits, and neither scale nor outliers matter.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.store.shards import Shards

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_MOST_BINS = 128
_BINS_IN_ALL_COLUMNS = 8192


def fit(training: Shards, name: str, bins: int | None) -> list[dict[str, Any]]:
    """Per column: its bins' edges, each bin's mean value, and whether it has missing values."""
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
    return [
        {**_fit_column(column[np.isfinite(column)], bins), "has_missing": bool(missing)}
        for column, missing in zip(sample.T, has_missing, strict=True)
    ]


def _fit_column(values: np.ndarray, bins: int) -> dict[str, Any]:
    edges = np.unique(values)
    if len(edges) > bins + 1:
        # A column that is mostly zero has few distinct quantiles. The bins that it leaves unused
        # go to the quantiles of its distinct values.
        common = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
        spare = np.linspace(0, 1, bins + 3 - len(common))
        edges = np.union1d(common, np.quantile(edges, spare, method="nearest"))
    if len(edges) < 2:
        return {"edges": [0.0, 0.0], "means": [0.0]}
    left, width = edges[:-1].astype(np.float64), np.diff(edges.astype(np.float64))
    means = [np.clip((values - a) / w, 0, 1).mean() for a, w in zip(left, width, strict=True)]
    return {"edges": edges.tolist(), "means": np.round(means, 6).tolist()}


def encode(numbers: tf.Tensor, fitted: list[dict[str, Any]]) -> tf.Tensor:
    """[B, columns] -> [B, bins + flags], centred. A missing number gives zeros, and its flag."""
    sizes = [len(column["means"]) for column in fitted]
    edges = [np.array(column["edges"], np.float64) for column in fitted]
    left = np.concatenate([e[:-1] for e in edges]).astype(np.float32)
    width = np.concatenate([np.diff(e) for e in edges]).clip(max=3e38).astype(np.float32)
    means = np.concatenate([column["means"] for column in fitted]).astype(np.float32)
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
    flagged = [index for index, column in enumerate(fitted) if column["has_missing"]]
    if not flagged:
        return encoded
    flags = tf.gather(missing, flagged, axis=1)
    return tf.concat([encoded, tf.cast(flags, tf.float32)], axis=1)

"""A number for each example. Labels: floats [B] in the user's units, and NaN for a missing one."""

import dataclasses

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors
from input_fns.targets.target import Target

_VALUES = "values"


@dataclasses.dataclass(frozen=True)
class Distribution:
    """Of the training part."""

    mean: float = 0.0
    deviation: float = 1.0
    median: float = 0.0
    spread: float = 1.0  # the median distance from the median, of the values that differ from it
    lowest: float = -1.0
    skew: float = 0.0
    zeros: float = 0.0  # their fraction
    # Of asinh(value / log_unit), which is a logarithm for values well above that unit.
    log_unit: float = 1.0
    log_mean: float = 0.0
    log_deviation: float = 1.0


class Quantity(Target, name="regression"):
    kind = "regression"
    fitted: Distribution

    @property
    def dtype(self) -> tf.DType:
        """float32, unless it cannot hold the values or tell them apart."""
        fitted = self.fitted
        fits = fitted.spread > 1e-30 and fitted.deviation < 1e30
        return tf.float32 if fits and abs(fitted.median) < 1e3 * fitted.spread else tf.float64

    def store(self, rows: Rows) -> Tensors:
        return {self.key(_VALUES): tf.constant(np.array(rows.labels, np.float64))}

    def fit(self, training: Shards) -> Distribution:
        key = self.key(_VALUES)
        values = np.concatenate([batch[key] for batch in training.batches([key])])
        values = values[~np.isnan(values)]
        if not len(values):
            return Distribution()
        median = np.median(values)
        distances, sizes = np.abs(values - median), np.abs(values[values != 0])
        spread = np.median(distances[distances > 0]) if distances.any() else abs(median) or 1.0
        deviation = values.std() or spread
        has_one_sign = len(sizes) and values.min() * values.max() >= 0
        log_unit = np.quantile(sizes, 0.01) if has_one_sign else spread
        logs = np.arcsinh(values / log_unit)
        return Distribution(
            mean=float(values.mean()),
            deviation=float(deviation),
            median=float(median),
            spread=float(spread),
            lowest=float(values.min()),
            skew=float(np.mean(((values - values.mean()) / deviation) ** 3)),
            zeros=float(np.mean(values == 0)),
            log_unit=float(log_unit),
            log_mean=float(logs.mean()),
            log_deviation=float(logs.std() or 1.0),
        )

    def encode(self, stored: Tensors) -> tf.Tensor:
        return tf.cast(stored[self.key(_VALUES)], self.dtype)

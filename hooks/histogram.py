"""A histogram whose buckets are the leading bits of a float32, so that counting needs no search."""

import math

import numpy as np
import tensorflow as tf

# A sign, 8 exponent bits and 3 of the mantissa: eight buckets for each power of two.
_SHIFT = 20
_KEYS = 1 << (32 - _SHIFT)
_FINITE = 255 << 3  # the keys from here up, of either sign, are infinities and NaNs
_CHUNK = 1 << 16  # stays in the CPU's cache over the several passes
_LOWER = (np.arange(_FINITE, dtype=np.uint32) << _SHIFT).view(np.float32).astype(np.float64)
_UPPER = np.append(_LOWER[1:], np.finfo(np.float32).max)
_LIMITS = np.concatenate([-_LOWER[:0:-1], _UPPER])


class Histogram:
    """Of the finite values, and of `zeros` more zeros that a sparse tensor leaves out."""

    def __init__(self, values: np.ndarray, zeros: int = 0) -> None:
        with np.errstate(over="ignore"):
            flat = np.ascontiguousarray(values, np.float32).reshape(-1)
        keys = np.zeros(_KEYS, np.int64)
        self.sum = self.sum_squares = 0.0
        self.min, self.max = (0.0, 0.0) if zeros else (math.inf, -math.inf)
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK]
            keys += np.bincount(chunk.view(np.uint32) >> _SHIFT, minlength=_KEYS)
            self._add_moments(chunk)
        keys[0] += zeros
        self._positive = keys[:_FINITE]
        self._negative = keys[_KEYS // 2 :][:_FINITE]
        self.count = int(self._positive.sum() + self._negative.sum())
        self.non_finite = flat.size + zeros - self.count

    def _add_moments(self, chunk: np.ndarray) -> None:
        low, high = float(chunk.min()), float(chunk.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            if (finite := chunk[np.isfinite(chunk)]).size:
                self._add_moments(finite)
            return
        wide = chunk.astype(np.float64)
        self.min, self.max = min(self.min, low), max(self.max, high)
        self.sum += float(wide.sum())
        self.sum_squares += sum_of_squares(wide)

    @property
    def norm(self) -> float:
        return math.nan if self.non_finite else math.sqrt(self.sum_squares)

    def magnitudes(self, quantiles: tuple[float, ...]) -> list[float]:
        """Quantiles of the absolute values that are not zero, to within 7%; empty if all are."""
        cumulative = np.cumsum((self._positive + self._negative)[1:])
        if not cumulative[-1]:
            return []
        buckets = np.searchsorted(cumulative, np.multiply(quantiles, cumulative[-1])) + 1
        return [float(f"{value:.3g}") for value in (_LOWER[buckets] + _UPPER[buckets]) / 2]

    def to_proto(self) -> tf.compat.v1.HistogramProto:
        counts = np.concatenate([self._negative[:0:-1], self._positive])
        counts[_FINITE - 1] += self._negative[0]
        # A bucket starts at the limit before it, so an empty one stays ahead of each gap's end.
        kept = counts > 0
        kept[:-1] |= kept[1:].copy()
        return tf.compat.v1.HistogramProto(
            min=self.min,
            max=self.max,
            num=self.count,
            sum=self.sum,
            sum_squares=self.sum_squares,
            bucket_limit=_LIMITS[kept].tolist(),
            bucket=counts[kept].tolist(),
        )


def sum_of_squares(flat: np.ndarray) -> float:
    # np.dot would wake BLAS threads, which then spin on the cores that training needs.
    return float(np.einsum("i,i", flat, flat, dtype=np.float64))

"""Whether the best of some runs is really ahead: a paired bootstrap (Koehn, 2004)."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from zoo.heads.head import Direction, Metric

_RESAMPLES, _ERROR = 2000, 0.05


@dataclasses.dataclass(frozen=True)
class Margin:
    """By how much one run beats another, with an interval for that on other rows of the kind."""

    leader: int
    other: int
    margin: float
    low: float
    high: float
    confidence: float

    @property
    def is_real(self) -> bool:
        return self.low > 0


def margins(
    metrics: Sequence[Metric], direction: Direction, weights: np.ndarray, units: np.ndarray
) -> list[Margin]:
    """`metrics` has one for each run. The rows of one of the `units` are drawn together.

    Every run is scored on the same draws. The intervals are widened for the number of pairs of
    runs (Bonferroni), since any of them might have come first.
    """
    sign = 1 if direction == "max" else -1
    _, unit_of = np.unique(units, return_inverse=True)
    count, random = unit_of.max() + 1, np.random.default_rng(0)

    def scores(times: np.ndarray) -> list[float]:
        return [sign * metric(weights * times[unit_of]) for metric in metrics]

    with np.errstate(all="ignore"):  # a draw may leave a metric undefined, as AUC on one class
        whole = np.array(scores(np.ones(count)))
        draws = (
            np.bincount(random.integers(count, size=count), minlength=count)
            for _ in range(_RESAMPLES)
        )
        drawn = np.array(list(map(scores, draws)))
    drawn = drawn[np.isfinite(drawn).all(axis=1)]
    if not (np.isfinite(whole).all() and len(drawn)):
        return []
    leader, *others = np.argsort(-whole, kind="stable").tolist()
    error, found = _ERROR / (len(metrics) * len(others) / 2), []
    for other in others:
        ends = np.quantile(drawn[:, leader] - drawn[:, other], [error / 2, 1 - error / 2]).tolist()
        margin = float(whole[leader] - whole[other])
        found.append(Margin(leader, other, margin, ends[0], ends[1], 1 - error))
    return found

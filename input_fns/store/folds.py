"""Deals examples into the folds of a cross-validation, which are numbered from 1."""

import numpy as np

from input_fns.store.holdout import ranks


def balanced(strata: np.ndarray, units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each example's fold. Examples of one unit stay together, and each stratum is spread evenly.

    A unit is the hash of a group, or of an example's content. The largest are dealt first.
    """
    hashes, unit_of, sizes = np.unique(units, return_inverse=True, return_counts=True)
    _, strata, totals = np.unique(strata, return_inverse=True, return_counts=True)
    rank = ranks(hashes, seed)
    by_unit, starts = np.argsort(unit_of, kind="stable"), np.cumsum(sizes) - sizes
    folds, filled = np.zeros(len(units), np.int32), np.zeros((count, len(totals)), np.int64)

    for unit in np.lexsort((rank, -sizes))[: np.count_nonzero(sizes > 1)]:
        rows = by_unit[starts[unit] : starts[unit] + sizes[unit]]
        crowding = (filled[:, strata[rows]] / totals[strata[rows]] ** 2).sum(axis=1)
        folds[rows] = fold = np.lexsort((filled.sum(axis=1), crowding))[0]
        np.add.at(filled[fold], strata[rows], 1)

    alone = np.flatnonzero(sizes[unit_of] == 1)
    alone = alone[np.lexsort((rank[unit_of[alone]], strata[alone]))]
    for rows in filter(len, np.split(alone, np.flatnonzero(np.diff(strata[alone])) + 1)):
        # Each takes the lowest free place, as water would. A tie goes to the smaller fold.
        stratum, by_size = strata[rows[0]], np.argsort(filled.sum(axis=1), kind="stable")
        places = filled[by_size, stratum, np.newaxis] + np.arange(len(rows))  # [folds, rows]
        folds[rows] = by_size[
            np.argsort(places, axis=None, kind="stable")[: len(rows)] // len(rows)
        ]
        filled[:, stratum] += np.bincount(folds[rows], minlength=count)
    return folds + 1


def in_time(times: np.ndarray, count: int) -> np.ndarray:
    """Cuts time into `count` + 1 stretches of about as many examples. Equal times stay together.

    The first stretch has the number 0, as do examples with no time: nothing comes before them to
    learn from. Some folds are empty if there are too few different times.
    """
    is_known = ~np.isnan(times)
    distinct, sizes = np.unique(times[is_known], return_counts=True)
    if len(distinct) <= count:
        return np.zeros(len(times), np.int32)
    before, starts = np.cumsum(sizes) - sizes, [0]
    for fold in range(1, count + 1):
        nearest = int(np.argmin(np.abs(before - fold * sizes.sum() / (count + 1))))
        starts.append(min(max(nearest, starts[-1] + 1), len(distinct) - 1 - count + fold))
    folds = np.searchsorted(distinct[starts[1:]], times, side="right")
    return np.where(is_known, folds, 0).astype(np.int32)

"""Finds a column that alone tells the label, and so will not be known when predicting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_LEAK_ROWS = 30  # the fewest that can show a leak of the label
_LEAK_TOLERANCE = 0.02  # of the mistakes made by always guessing the commonest label


def gives_away(sample: Mapping[int, Any], labels: np.ndarray) -> bool:
    """Whether a column alone tells the label. `sample` has its values by index into `labels`."""
    labels = labels[list(sample)]
    if len(labels) < _LEAK_ROWS:
        return False
    sizes = np.bincount(labels)
    guessing = len(labels) - sizes.max()
    if guessing < 10 or np.count_nonzero(sizes) > len(labels) / 5:
        return False
    values = list(sample.values())
    mistakes = _mistakes_by_value(values, labels)
    if not any(isinstance(value, str) for value in values):
        mistakes = min(mistakes, _mistakes_by_range(np.array(values), labels))
    return bool(mistakes <= _LEAK_TOLERANCE * guessing)


def _mistakes_by_value(values: Sequence[Any], labels: np.ndarray) -> int:
    """Of guessing the commonest label of each value, where a value seen once is a mistake."""
    ids: dict[Any, int] = {}
    groups = np.array([ids.setdefault(v if v == v else None, len(ids)) for v in values])
    classes = labels.max() + 1
    pairs, counts = np.unique(groups * classes + labels, return_counts=True)
    right = np.zeros(len(ids), int)
    np.maximum.at(right, pairs // classes, counts)
    return len(labels) - int(right[right > 1].sum())


def _mistakes_by_range(values: np.ndarray, labels: np.ndarray) -> int:
    """How many more times the label changes along the sorted values than it has to."""
    order = np.argsort(values, kind="stable")
    values, labels = values[order], labels[order]
    changes = labels[1:] != labels[:-1]
    if (changes & ~(values[1:] > values[:-1])).any():
        return len(labels)  # equal or missing values with different labels
    return int(changes.sum()) - (len(set(labels.tolist())) - 1)

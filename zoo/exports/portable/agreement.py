"""Whether two runtimes give the same predictions."""

import collections
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from zoo.heads.head import Json


def numbers_in(predictions: Sequence[Json]) -> list[tuple[tuple[str, ...], float]]:
    """Each with the keys that lead to it."""
    return [leaf for leaf in _leaves(list(predictions)) if not isinstance(leaf[1], str)]


def gap(expected: Sequence[Json], found: Sequence[Json]) -> float:
    """The largest between their numbers. Where a key's numbers pass 1, it is relative to those.

    The labels of one row may differ, as a tie can go either way.
    """
    wanted, given = numbers_in(expected), numbers_in(found)
    differing = sum(map(operator.ne, map(_texts, expected), map(_texts, found)))
    if differing > 1 or len(wanted) != len(given):
        return math.inf
    scales: dict[tuple[str, ...], float] = collections.defaultdict(lambda: 1.0)
    for keys, value in wanted:
        scales[keys] = max(scales[keys], abs(value) if math.isfinite(value) else 0)
    pairs = zip(wanted, given, strict=True)
    gaps = [abs(a - b) / scales[keys] for (keys, a), (_, b) in pairs if repr(a) != repr(b)]
    return float(np.max(gaps, initial=0))


def _texts(prediction: Json) -> list[str]:
    return sorted(value for _, value in _leaves(prediction) if isinstance(value, str))


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, (*keys, key))
    elif isinstance(value, list):
        for part in value:
            yield from _leaves(part, keys)
    else:
        yield keys, value

"""Warns when far more of a column is unknown to its vocabulary than is usual."""

import collections
import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.errors import closest
from input_fns.files import read_bytes
from input_fns.store.shards import Shards

_FEWEST = 3  # rows, and unknown values in them
_LEAST_RISE = 0.1  # above the usual share
_CHANCE = 1e-3  # at most, that data like the training data has such a share
_SAMPLED_CATEGORIES, _SAMPLED_TEXTS = 2000, 50
_CHARACTERS_OF_A_TEXT = 500
_MOST_COMPARED = 5000  # known entries, in search of the nearest

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Lookup:
    """How a feature looks one column up in a vocabulary."""

    column: str
    path: str
    stored: str  # the name of its cells in the cache
    entries: Callable[[tf.Tensor], tf.Tensor]  # all that `encode` looks up for cells [N]
    usual_share: float | None  # of unknown entries, in new data like the training data
    is_text: bool = False
    index: int = 0  # among the columns that are stored side by side
    prefix: str = ""  # of this column's entries


class UnknownValues:
    """It reads the vocabularies at once, and any number of threads may then use it."""

    def __init__(self, lookups: Iterable[Lookup]) -> None:
        self._lookups = [one for one in lookups if one.usual_share is not None]
        self._files = {path: read_bytes(path) for path in {one.path for one in self._lookups}}

    @functools.cached_property
    def _known(self) -> dict[str, dict[str, None]]:
        """For each file, its entries in their order."""
        files = self._files.items()
        return {path: dict.fromkeys(text.decode().split("\n")[:-1]) for path, text in files}

    def samples(self) -> dict[str, "Sample"]:
        """By column, for the caller to fill."""
        return {
            one.column: Sample(_SAMPLED_TEXTS if one.is_text else _SAMPLED_CATEGORIES)
            for one in self._lookups
        }

    def check_stored(self, spec: str, shards: Shards) -> None:
        samples, names = self.samples(), sorted({one.stored for one in self._lookups})
        for batch in shards.batches(names) if names else ():
            tables = {name: cells.numpy().reshape(len(cells), -1) for name, cells in batch.items()}
            for one in self._lookups:
                samples[one.column].add(tables[one.stored][:, one.index])
        self.check(spec, samples)

    def check(self, spec: str, samples: Mapping[str, "Sample"]) -> None:
        for lookup in self._lookups:
            cells = samples[lookup.column].cells
            if len(cells) >= _FEWEST:
                self._check_column(spec, lookup, list(map(_as_text, cells)))

    def _check_column(self, spec: str, lookup: Lookup, cells: list[str]) -> None:
        known = self._known[lookup.path]
        # TensorFlow's ops take longer than a small prediction, so they only confirm a suspicion.
        if lookup.is_text:
            cells = [cell[:_CHARACTERS_OF_A_TEXT] for cell in cells]
            words = " ".join(cells).split()
            found = [word in known or word.lower() in known for word in words]
        else:
            found = [lookup.prefix + cell in known for cell in cells]
        if not _are_many(found.count(False), len(found), lookup):
            return
        entries = [entry.decode() for entry in lookup.entries(tf.constant(cells)).numpy()]
        unknown = collections.Counter(entry for entry in entries if entry not in known)
        if _are_many(unknown.total(), len(entries), lookup):
            _warn(spec, lookup, unknown.total() / len(entries), unknown.most_common(1)[0][0], known)


class Sample:
    """An even sample of a column of any length: the cells that drew the lowest random numbers."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.cells: list[Any] = []
        self._draws = np.zeros(0)

    @functools.cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def add(self, cells: Sequence[Any] | np.ndarray) -> None:
        draws = self._random.random(len(cells))
        limit = self._draws.max() if len(self.cells) == self._size else 1
        low = np.flatnonzero(draws < limit)
        self.cells += [cells[index] for index in low.tolist()]
        self._draws = np.append(self._draws, draws[low])
        if len(self.cells) > self._size:
            kept = np.argpartition(self._draws, self._size)[: self._size]
            self.cells = [self.cells[index] for index in kept.tolist()]
            self._draws = self._draws[kept]


def _as_text(cell: str | bytes | list[str]) -> str:
    """A sentence's tokens get a line each, as in the cache."""
    if isinstance(cell, str):
        return cell
    return cell.decode() if isinstance(cell, bytes) else "\n".join(cell)


def _are_many(unknown: int, total: int, lookup: Lookup) -> bool:
    """Any new topic has new words, so a text must have lost half of those usually known."""
    usual = max(lookup.usual_share or 0, _CHANCE)
    rise = max(_LEAST_RISE, (1 - usual) / 2 * lookup.is_text)
    if unknown < _FEWEST or unknown / total < usual + rise:
        return False
    # Chernoff's bound on the tail of a binomial distribution.
    outcomes = ((unknown, usual), (total - unknown, 1 - usual))
    return sum(n * math.log(n / total / p) for n, p in outcomes if n) > -math.log(_CHANCE)


def _warn(spec: str, lookup: Lookup, share: float, example: str, known: Iterable[str]) -> None:
    start = len(lookup.prefix)
    own = (entry[start:][:60] for entry in known if entry.startswith(lookup.prefix))
    example = example[start:][:60]
    nearest = closest(example, itertools.islice(filter(None, own), _MOST_COMPARED), 0.0)
    _log.warning(
        "%s: %s of the %s in the column %r are unknown to the model, where %s is usual, such as "
        "%s%s; %s, or train on such data",
        spec,
        f"{share:.0%}",
        "words" if lookup.is_text else "values",
        lookup.column,
        f"{lookup.usual_share:.0%}",
        repr(example) if example else "a missing value",
        f" (the nearest known is {nearest!r})"
        if example and nearest and not lookup.is_text
        else "",
        "check its language and encoding" if lookup.is_text else "spell them as in training",
    )

"""What it takes to learn one kind of answer. A head of the same name gives it its meaning."""

import abc
import collections
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from input_fns.registry import Registered
from input_fns.sources import unseen_labels
from input_fns.sources.source import Layout, ReaderOptions, Rows
from input_fns.store.shards import Shards, Tensors


@dataclasses.dataclass(frozen=True, eq=False)
class Target(Registered, abc.ABC):
    """Rows -> store -> the cache -> encode -> the labels of a model_fn."""

    # Of its column; None if it needs none. A table gives the cells of a kind that it does not know
    # as text, where `--column_types` declares the label to be of that kind.
    kind: ClassVar[str | None]
    is_per_example: ClassVar[bool] = True  # whether its head needs only one vector of an example

    layout: Layout
    labels: Sequence[str] = ()  # the names of any classes or tags, each in the place of its id
    fitted: Any = None  # what `fit` returned: JSON, or the dataclass that a subclass annotates
    prefix: str = ""  # of what it stores, if it is one of several

    @classmethod
    def of(cls, layout: Layout) -> "Target":
        return cls(layout, sorted(layout.label_columns()[0].counts, key=_natural_order))

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    def key(self, name: str) -> str:
        return self.prefix + name

    def store(self, rows: Rows) -> Tensors:
        """Dense columns [N, ...] for the cache. They may not depend on anything fitted."""
        return {}

    def strata(self, rows: Rows) -> np.ndarray | None:
        """int64 [N]: groups to hold out in proportion."""
        return None

    def count_labels(self, rows: Rows) -> collections.Counter[str]:
        """The names among these rows' labels, if training may have lacked some."""
        return collections.Counter()

    def unseen(
        self, spec: str, counts: Mapping[str, int], options: ReaderOptions
    ) -> dict[str, int]:
        """Of a file's counts, those that training lacked. It warns of them."""
        unseen = {label: count for label, count in counts.items() if label not in self.ids}
        if unseen:
            unseen_labels.check(spec, unseen, sum(counts.values()), self.labels, options)
        return unseen

    def fit(self, training: Shards) -> Any:
        return None

    @abc.abstractmethod
    def encode(self, stored: Tensors) -> Any:
        """A batch's labels."""


def _natural_order(label: str) -> tuple[list[Any], str]:
    """Puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], label

"""Several columns to predict. Labels: a dict of each column's own, by its name."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

from input_fns import typed_json
from input_fns.sources.source import ReaderOptions, Rows
from input_fns.store.shards import Shards, Tensors
from input_fns.targets.target import Target


class Several(Target, name="several"):
    """It has no strata, so it holds out the rows that a regression on the same inputs does."""

    kind, is_per_example = "several", False

    @functools.cached_property
    def parts(self) -> dict[str, Target]:
        parts = {}
        for index, column in enumerate(self.layout.targets):
            kind = Target.named(column.kind)
            fitted = typed_json.load_field(kind, "fitted", (self.fitted or {}).get(column.name))
            part = kind.of(self.layout.with_labels([column]))
            parts[column.name] = dataclasses.replace(part, fitted=fitted, prefix=f"target{index}_")
        return parts

    def _each(self, rows: Rows) -> Iterator[tuple[Target, Rows]]:
        columns = zip(*rows.labels or (), strict=True)
        for part, labels in zip(self.parts.values(), columns, strict=True):
            yield part, Rows(rows.inputs, list(labels))

    def count_labels(self, rows: Rows) -> collections.Counter[str]:
        counts = [_marked(part, part.count_labels(own)) for part, own in self._each(rows)]
        return sum(map(collections.Counter, counts), collections.Counter())

    def unseen(
        self, spec: str, counts: Mapping[str, int], options: ReaderOptions
    ) -> dict[str, int]:
        unseen: dict[str, int] = {}
        for name, part in self.parts.items():
            own = part.unseen(f"{spec}, column {name!r}", own_counts(part, counts), options)
            unseen |= _marked(part, own)
        return unseen

    def store(self, rows: Rows) -> Tensors:
        return {key: v for part, own in self._each(rows) for key, v in part.store(own).items()}

    def fit(self, training: Shards) -> Any:
        return typed_json.dump({name: part.fit(training) for name, part in self.parts.items()})

    def encode(self, stored: Tensors) -> dict[str, Any]:
        return {name: part.encode(stored) for name, part in self.parts.items()}


def _marked(part: Target, counts: Mapping[str, int]) -> dict[str, int]:
    return {part.key(label): count for label, count in counts.items()}


def own_counts(part: Target, counts: Mapping[str, int]) -> dict[str, int]:
    """One part's share of counts that are of all the parts' labels."""
    own = (key for key in counts if key.startswith(part.prefix))
    return {key.removeprefix(part.prefix): counts[key] for key in own}

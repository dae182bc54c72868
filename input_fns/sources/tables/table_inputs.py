"""The inputs of a model that learns from numbers and categories."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.errors import DataError, NoInputsError
from input_fns.sources.names import counted, flag, shown, type_flag
from input_fns.sources.source import Column, ColumnSpec, SplitColumn
from input_fns.sources.tables import dates, numbers
from input_fns.sources.tables.chunk import check_width
from input_fns.sources.tables.profile import TOO_LARGE, ColumnProfile, kind_of, read_as_missing

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key)|id[\W_].*|index|idx|row_?(number|num|no)?"
    r"|unnamed\W*_?\d+|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_FEWEST_ROWS_FOR_AN_ID = 20
_LEAK_ROWS = 30  # the fewest that can show a leak of the label
_LEAK_TOLERANCE = 0.02  # of the mistakes made by always guessing the commonest label


@dataclasses.dataclass
class Candidates:
    """The surveyed columns, less the label, the id and the ignored ones."""

    source: str
    rows: int
    profiles: Mapping[str, ColumnProfile]
    declared: Mapping[str, str]
    warnings: list[str]
    wanted: ColumnSpec

    def kind(self, name: str) -> str:
        return self.declared.get(name) or kind_of(self.profiles[name])

    def warn_of_large_numbers(self, profile: ColumnProfile) -> None:
        if profile.too_large.count:
            self.warnings.append(read_as_missing(profile.name, profile.too_large, TOO_LARGE))


@dataclasses.dataclass
class TableInputs(Candidates):
    split_columns: dict[str, SplitColumn] = dataclasses.field(default_factory=dict)

    def choose(self, sampled_labels: np.ndarray) -> list[Column]:
        inputs: list[Column] = []
        reasons = []
        for name, profile in self.profiles.items():
            if reason := self._reason_to_leave_out(profile):
                reasons.append(f"column {shown(name)} {reason}")
                continue
            if self.kind(name) == "empty":
                continue
            inputs += self._table_inputs(profile)
            if _gives_away(profile.sample, sampled_labels):
                self.warnings.append(
                    f"column {shown(name)} alone gives the label away; unless it will be known "
                    f"when predicting, pass {flag('ignore_columns', name)}"
                )
        if not inputs:
            why = f": {reasons[0]}" if reasons else " beside the label"
            raise NoInputsError(f"{self.source}: has no column to learn from{why}")
        check_width(self.source, len(inputs))
        self.warnings += reasons
        return inputs

    def _reason_to_leave_out(self, profile: ColumnProfile) -> str | None:
        name, kind = profile.name, self.kind(profile.name)
        if profile.unreadable:
            return f"holds {shown(profile.unreadable)} values, and is left out"
        if kind == "empty":
            return None if name.startswith("unnamed_") else "has no values, and is left out"
        if kind == "text":
            return (
                f"is free text, and is left out; {self.wanted.models_for('text')} reads text, "
                f"and {type_flag(name, 'category')} keeps it here"
            )
        if kind == "sequence" and profile.list_fault:
            return f"is left out ({profile.list_fault})"
        if kind == "sequence" and len(profile.lengths) != 1:
            models = self.wanted.models_for("sequence")
            return f"holds lists of unequal length, and is left out; {models} reads those"
        if kind == "date" and profile.doubtful_dates.count and not profile.date_order:
            return f"is left out, as {dates.doubt(name, profile.doubtful_dates.cell)}"
        if name in self.declared or kind not in ("number", "category"):
            return None
        if kind == "category" and profile.has_units and profile.distinct_share > 0.5:
            return (
                f"holds numbers with units, such as {shown(profile.words.cell)}, and is left out; "
                f"remove the units, or pass {type_flag(name, 'category')}"
            )
        if _is_id(profile) and (kind != "number" or len(self.profiles) > 1):
            return (
                f"looks like an id, and is left out; {type_flag(name, kind)} keeps it, "
                f"and {flag('id_column', name)} copies it into predictions"
            )
        return None

    def _table_inputs(self, profile: ColumnProfile) -> list[Column]:
        name, kind = profile.name, self.kind(profile.name)
        if kind == "number":
            return [self._number(profile)]
        if kind in self.wanted.kinds:
            self._warn_if_nearly_numeric(profile)
            return [Column(name, kind, self.rows - profile.categories, profile.distinct)]
        if kind == "sequence":
            self.warn_of_large_numbers(profile)
            size = max(profile.lengths) * (profile.channels or 1)
            check_width(self.source, size)
            return self._split(name, "list", list(map(str, range(size))), profile.lists)
        if not profile.dates:
            raise DataError(f"{self.source}: column {shown(name)} holds no dates like 2024-01-31")
        order = kind.partition("_")[2] or profile.date_order
        parts = dates.PARTS if profile.has_times else dates.PARTS[:-1]
        note = f"column {shown(name)} holds dates, so the model takes their {', '.join(parts)}"
        if others := profile.words.count + profile.numbers - profile.dates:
            note += f"; {counted(others, 'other cell')} will be read as missing"
        self.warnings.append(note)
        return self._split(name, "date", list(parts), profile.dates, order)

    def _split(
        self, name: str, kind: str, parts: list[str], present: int, order: str | None = None
    ) -> list[Column]:
        names = [f"{name}.{part}" for part in parts]
        for clash in sorted(self.profiles.keys() & names)[:1]:
            raise DataError(
                f"{self.source}: column {shown(name)} gives an input with the name of column "
                f"{shown(clash)}; rename one, or pass {flag('ignore_columns', clash)}"
            )
        self.split_columns[name] = SplitColumn(kind, tuple(names), order)
        return [Column(part, "number", max(0, self.rows - present)) for part in names]

    def _number(self, profile: ColumnProfile) -> Column:
        name = profile.name
        if not profile.numbers:
            words = profile.words
            example = f", only cells such as {shown(words.cell)}" if words.count else ""
            raise DataError(f"{self.source}: column {shown(name)} holds no numbers{example}")
        if profile.doubtful.count:
            raise numbers.doubt(profile.doubtful.where, name, profile.doubtful.cell)
        if profile.words.count:
            self.warnings.append(
                f"{read_as_missing(name, profile.words, 'is not a number')}; "
                f"if the column holds categories, pass {type_flag(name, 'category')}"
            )
        self.warn_of_large_numbers(profile)
        distinct = None if profile.distinct_numbers.capped else profile.distinct_numbers.found
        missing = self.rows - profile.numbers + profile.too_large.count
        return Column(name, "number", missing, distinct, has_words=bool(profile.words.count))

    def _warn_if_nearly_numeric(self, profile: ColumnProfile) -> None:
        name, words = profile.name, profile.words
        if name in self.declared:
            return
        if words.count and profile.numbers >= words.count:
            self.warnings.append(
                f"{words.where}: {shown(words.cell)} is not a number, so column {shown(name)} is "
                f"read as categories; {type_flag(name, 'number')} reads such cells as missing"
            )
        elif profile.has_units and (profile.distinct is None or profile.distinct > 20):
            self.warnings.append(
                f"column {shown(name)} is read as categories, since cells such as "
                f"{shown(words.cell)} have units; remove those to have it read as numbers"
            )
        elif profile.codes.count and not words.count:
            self.warnings.append(
                f"column {shown(name)} is read as categories, since {shown(profile.codes.cell)} "
                f"has a leading zero; {type_flag(name, 'number')} reads it as numbers"
            )


def _is_id(column: ColumnProfile) -> bool:
    """Whether a column only tells rows apart."""
    count = column.categories
    if column.lists or (kind_of(column) == "number" and not column.whole):
        return False
    if _ID_NAME.fullmatch(column.name):
        return count > 2 and column.distinct_share > 0.9
    if count < _FEWEST_ROWS_FOR_AN_ID or column.distinct_share < 0.99:
        return False
    if kind_of(column) == "number":
        return bool(column.high - column.low < 1.05 * count)
    return kind_of(column) == "category"


def _gives_away(sample: Mapping[int, Any], labels: np.ndarray) -> bool:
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

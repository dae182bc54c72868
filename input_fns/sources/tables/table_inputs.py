"""The inputs of a model that learns from all the columns of a table."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError, NoInputsError
from input_fns.sources.names import counted, flag, shown, type_flag
from input_fns.sources.source import Column, ColumnSpec, SplitColumn
from input_fns.sources.tables import codes, dates, kinds, leaks, numbers
from input_fns.sources.tables.category_inputs import CategoryInputs
from input_fns.sources.tables.chunk import check_width
from input_fns.sources.tables.profile import ColumnProfile
from input_fns.sources.tables.tallies import TOO_LARGE, CellCount, read_as_missing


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
        return self.declared.get(name) or kinds.kind_of(self.profiles[name])

    def advice_on_lists(self, name: str) -> str:
        models = self.wanted.models_for("sequence")
        return f"{models} reads them as quantities, with {type_flag(name, 'sequence')}"

    def warn_of_large_numbers(self, name: str, too_large: CellCount) -> None:
        if too_large.count:
            self.warnings.append(read_as_missing(name, too_large, TOO_LARGE))


@dataclasses.dataclass
class TableInputs(Candidates):
    split_columns: dict[str, SplitColumn] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self._categories = CategoryInputs(self.rows, self.warnings)

    def kind(self, name: str) -> str:
        """A model that reads texts also takes titles for those, and sentences that repeat."""
        kind, reads_text = super().kind(name), "text" in self.wanted.kinds
        is_free = kind == "category" and name not in self.declared
        return "text" if is_free and reads_text and kinds.has_phrases(self.profiles[name]) else kind

    def choose(self, sampled_labels: np.ndarray) -> list[Column]:
        inputs: list[Column] = []
        reasons, is_index = [], False
        for place, (name, profile) in enumerate(self.profiles.items()):
            is_index = kinds.is_index(profile, place, follows_index=is_index)
            if reason := self._reason_to_leave_out(profile, is_index):
                reasons.append(f"column {shown(name)} {reason}")
                continue
            if self.kind(name) == "empty":
                continue
            inputs += self._table_inputs(profile)
            if self.kind(name) not in ("text", "bag") and leaks.gives_away(
                profile.sample, sampled_labels
            ):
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

    def _reason_to_leave_out(self, profile: ColumnProfile, is_index: bool) -> str | None:
        name, kind = profile.name, self.kind(profile.name)
        if profile.unreadable:
            return f"holds {shown(profile.unreadable)} values, and is left out"
        if kind == "empty":
            return None if name.startswith("unnamed_") else "has no values, and is left out"
        if kind == "text" and name not in self.declared and kinds.may_be_series(profile):
            return f"holds lists of unequal length, and is left out; {self.advice_on_lists(name)}"
        if kind == "text" and kind not in self.wanted.kinds:
            return (
                f"is free text, and is left out; {self.wanted.models_for('text')} reads text, "
                f"and {type_flag(name, 'category')} keeps it here"
            )
        if kind == "sequence" and profile.lists.fault:
            return f"is left out ({profile.lists.fault})"
        if kind == "sequence" and len(profile.lists.lengths) != 1:
            models = self.wanted.models_for("sequence")
            return f"holds lists of unequal length, and is left out; {models} reads those"
        if kind == "date" and profile.dates.doubtful.count and not profile.dates.order:
            return f"is left out, as {dates.doubt(name, profile.dates.doubtful.cell)}"
        if name in self.declared or kind not in ("number", "category"):
            return None
        if kind == "category" and profile.has_units and profile.distinct_share > 0.5:
            return (
                f"holds numbers with units, such as {shown(profile.words.cell)}, and is left out; "
                f"remove the units, or pass {type_flag(name, 'category')}"
            )
        has_others = len(self.profiles) > 1
        if is_index and has_others:
            return f"looks like a table's index, and is left out; {type_flag(name, kind)} keeps it"
        if kinds.is_id(profile) and (kind != "number" or has_others):
            return (
                f"looks like an id, and is left out; {type_flag(name, kind)} keeps it, "
                f"and {flag('id_column', name)} copies it into predictions"
            )
        return None

    def _table_inputs(self, profile: ColumnProfile) -> list[Column]:
        name, kind = profile.name, self.kind(profile.name)
        if kind == "number":
            return [self._number(profile)]
        if kind in ("text", "bag"):
            missing, holds_lists = self.rows - profile.filled, bool(profile.holds_tokens)
            return [Column(name, kind, missing, profile.distinct, holds_lists=holds_lists)]
        if kind in self.wanted.kinds:
            return [self._categories.column(profile, kind, is_declared=name in self.declared)]
        if kind == "sequence":
            lists = profile.lists
            self.warn_of_large_numbers(name, lists.too_large)
            size = max(lists.lengths) * (lists.channels or 1)
            check_width(self.source, size)
            return self._split(name, "list", list(map(str, range(size))), lists.count)
        return self._dates(profile, kind.partition("_")[2])

    def _dates(self, profile: ColumnProfile, declared_order: str) -> list[Column]:
        name, found = profile.name, profile.dates
        if not found.count:
            raise DataError(f"{self.source}: column {shown(name)} holds no dates like 2024-01-31")
        order, parts = found.order or declared_order or None, dates.PARTS[: found.parts]
        note = f"column {shown(name)} holds dates, so the model takes their {', '.join(parts)}"
        if found.short.count or declared_order not in ("", order):
            example = found.short.cell or profile.words.cell
            read = dates.parse(pa.array([example]), order).parts[0, :3]
            date = "-".join(f"{part:02.0f}" for part in read[~np.isnan(read)])
            note += f"; {shown(example)} is read as {date or 'missing'}"
        if others := profile.words.count + profile.numbers - found.count - found.zeros:
            note += f"; {counted(others, 'other cell')} will be read as missing"
        self.warnings.append(note)
        return self._split(name, "date", list(parts), found.count, order)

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
        self.warn_of_large_numbers(name, profile.too_large)
        self.warnings += numbers.mixed_currencies(name, profile.spellings.values)
        is_long = profile.whole and profile.high > codes.FLOAT32_EXACT and name not in self.declared
        if is_long and codes.lost_in_float32(name, profile.spellings.filled().to_pylist()):
            self.warnings.append(
                f"column {shown(name)} has numbers that differ only past the 7 digits that float32 "
                f"keeps; if they are codes, pass {type_flag(name, 'category')}"
            )
        distinct = None if profile.distinct_numbers.capped else profile.distinct_numbers.found
        missing = self.rows - profile.numbers + profile.too_large.count
        has_words = bool(profile.words.count)
        is_binary = profile.whole and 0 <= profile.low <= profile.high <= 1 and not has_words
        known = ("0", "1") if is_binary else ()
        return Column(name, "number", missing, distinct, has_words=has_words, categories=known)

"""The inputs of a model that learns from numbers and categories."""

import dataclasses

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.source import Column, SplitColumn
from input_fns.sources.tables import dates, kinds, leaks, numbers
from input_fns.sources.tables.chunk import check_width
from input_fns.sources.tables.kinds import Candidates
from input_fns.sources.tables.names import counted, flag, shown, type_flag
from input_fns.sources.tables.profile import Profile, read_as_missing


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
            if leaks.gives_away(profile.sample, sampled_labels):
                self.warnings.append(
                    f"column {shown(name)} alone gives the label away; unless it will be known "
                    f"when predicting, pass {flag('ignore_columns', name)}"
                )
        if not inputs:
            why = f": {reasons[0]}" if reasons else " beside the label"
            raise DataError(f"{self.source}: has no column to learn from{why}")
        check_width(self.source, len(inputs))
        self.warnings += reasons
        return inputs

    def _reason_to_leave_out(self, profile: Profile) -> str | None:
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
            return (
                f"is left out, as {shown(profile.doubtful_dates.cell)} may have the day or the "
                f"month first; pass {type_flag(name, 'date_dmy')} or {type_flag(name, 'date_mdy')}"
            )
        if name in self.declared or kind not in ("number", "category"):
            return None
        if kind == "category" and profile.has_units and profile.distinct_share > 0.5:
            return (
                f"holds numbers with units, such as {shown(profile.words.cell)}, and is left out; "
                f"remove the units, or pass {type_flag(name, 'category')}"
            )
        if kinds.is_id(profile) and (kind != "number" or len(self.profiles) > 1):
            return (
                f"looks like an id, and is left out; {type_flag(name, kind)} keeps it, "
                f"and {flag('id_column', name)} copies it into predictions"
            )
        return None

    def _table_inputs(self, profile: Profile) -> list[Column]:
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

    def _number(self, profile: Profile) -> Column:
        name = profile.name
        if not profile.numbers:
            example = f", only cells such as {shown(profile.words.cell)}" * bool(
                profile.words.count
            )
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

    def _warn_if_nearly_numeric(self, profile: Profile) -> None:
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

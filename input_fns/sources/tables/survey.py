"""One pass over training data, to find its layout."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.names import (
    LABEL_NAMES,
    NameIndex,
    flag,
    listed,
    match_names,
    normalise,
    shown,
)
from input_fns.sources.source import (
    ROLES,
    TASKS,
    TEXT_OPTIONS,
    WEIGHT,
    ColumnSpec,
    Layout,
    ReaderOptions,
)
from input_fns.sources.stream import Warn
from input_fns.sources.tables import label_survey, labels
from input_fns.sources.tables.chunk import Chunk, check_width
from input_fns.sources.tables.label_survey import LabelFinding, LabelSurvey, TextSurvey
from input_fns.sources.tables.profile import ColumnProfile
from input_fns.sources.tables.set_survey import SetSurvey
from input_fns.sources.tables.table_inputs import TableInputs
from input_fns.sources.tables.text_inputs import TextInputs

_DISTINCT_VALUES = 10_000
_SAMPLED_ROWS = 1_000
_NARROW = 100  # tables with more columns than this get smaller caps, so as to need no more memory


def survey(
    source: str,
    read: Callable[[Warn], Iterable[Chunk]],
    options: ReaderOptions,
    wanted: ColumnSpec,
) -> Layout:
    """Sets of labels take a second pass, since only the first shows how to read their cells."""
    table = _TableSurvey(source, options, wanted)
    found = table.run(read)
    if any(one.column.kind == "multilabel" for one in found):
        table = _TableSurvey(source, options, wanted, found)
        found = table.run(read)
    return table.layout(found)


class _TableSurvey:
    def __init__(
        self,
        source: str,
        options: ReaderOptions,
        wanted: ColumnSpec,
        earlier: Sequence[LabelFinding] = (),
    ) -> None:
        # A model that has no bags of tokens reads them as a text.
        bag = "bag" if "bag" in wanted.kinds else "text"
        kinds = {name: bag if k == "tokens" else k for name, k in options.column_types.items()}
        options = dataclasses.replace(options, column_types=kinds)
        self._source, self._options, self._wanted = source, options, wanted
        self._sets = {one.column.name: one for one in earlier if one.column.kind == "multilabel"}
        self._first: Chunk | None = None
        self._labels: dict[str, LabelSurvey | SetSurvey | TextSurvey] = {}
        self._profiles: dict[str, ColumnProfile] = {}
        self._decimal: str | None = None
        self._random = np.random.default_rng(0)
        self._sampled_labels: list[str] = []
        self._warnings: list[str] = []
        self._seen = self._surveyed = 0  # rows: all, and those with a label

    def run(self, read: Callable[[Warn], Iterable[Chunk]]) -> list[LabelFinding]:
        for chunk in read(self._warnings.append):
            self._add(chunk)
        if self._first is None:
            raise DataError(f"{self._source}: has no rows of data")
        self._resolve(NameIndex(self._profiles))
        return [one.finish() for one in self._labels.values()]

    def _begin(self, chunk: Chunk) -> None:
        declared = chunk.names.resolve(self._options.column_types)
        for name in labels.find(chunk, self._options, self._wanted.label_kind):
            own_type = {name: declared[name]} if name in declared else {}
            options = dataclasses.replace(self._options, column_types=own_type)
            self._labels[name] = (
                SetSurvey(self._source, self._sets[name], self._options)
                if name in self._sets
                else label_survey.start(self._source, name, options, self._wanted)
            )
        if not chunk.sparse:
            self._resolve(chunk.names)  # a mistyped flag should not cost a whole pass

    def _add(self, chunk: Chunk) -> None:
        if self._first is None:
            self._first = chunk
            self._begin(chunk)
        chunk = self._aligned(chunk, self._first)
        self._decimal = self._decimal or chunk.decimal
        found = np.stack([one.add(chunk) for one in self._labels.values()])  # [columns, N]
        keep = (found != "").any(axis=0)
        seen, self._seen = self._seen, self._seen + len(chunk)
        chunk = chunk.filter(keep)
        self._surveyed += len(chunk)
        # Row n is sampled with probability k/n: all of a small file, and the whole length of a
        # large one, which may be sorted by label.
        scale = min(1, _NARROW / max(1, len(chunk.columns)))
        probability = max(50, _SAMPLED_ROWS * scale) / (seen + 1 + np.arange(len(chunk)))
        sampled = np.flatnonzero(self._random.random(len(chunk)) < probability)
        ignored = {chunk.names.find(name) for name in self._options.ignore_columns}
        declared, cap = chunk.names.resolve(self._options.column_types), _DISTINCT_VALUES * scale
        for name in chunk.columns:
            if name not in self._profiles:
                self._profiles[name] = ColumnProfile(name, int(cap), declared.get(name, ""))
            if name not in self._labels and name not in ignored and len(chunk):
                self._profiles[name].add(chunk, sampled, len(self._sampled_labels))
        check_width(chunk.file, len(self._profiles))
        self._sampled_labels += found[0, keep][sampled].tolist()

    def _aligned(self, chunk: Chunk, first: Chunk) -> Chunk:
        """The chunk with its columns spelt as they were first seen."""
        if chunk.columns.keys() == first.columns.keys():
            return chunk
        known = {given: name for name, given in match_names(self._profiles, chunk.columns).items()}
        columns = {known.get(name, name): array for name, array in chunk.columns.items()}
        odd = [n for n in columns.keys() ^ first.columns.keys() if not n.startswith("unnamed_")]
        if odd and not (chunk.sparse and first.sparse):
            raise DataError(
                f"{chunk.file}: its columns differ from those of {first.file} in "
                f"{listed(sorted(odd), 5)}; name only files that belong to one table"
            )
        return chunk.with_columns(columns)

    def _resolve(self, names: NameIndex) -> tuple[dict[str, str | None], set[str], dict[str, str]]:
        """The columns that the flags name: by role, the ignored ones, and the declared kinds."""
        options = self._options

        def find(option: str, wanted: str) -> str:
            found = names.find(wanted)
            if found is None:
                raise names.error(self._source, wanted, option)
            if found in self._labels and option != "column_types":
                raise DataError(f"--{option} names {shown(found)}, which is the label column")
            return found

        roles: dict[str, str | None] = {}
        ignored = {find("ignore_columns", name) for name in options.ignore_columns}
        for role in (*TEXT_OPTIONS, "id_column"):
            wanted = getattr(options, role)
            roles[role] = find(role, wanted) if wanted else None
            if role != "id_column" and roles[role] in ignored:
                raise DataError(f"--{role} and --ignore_columns both name {shown(wanted)}")
            if role != "id_column" and wanted and "text" not in self._wanted.kinds:
                models = self._wanted.models_for("text")
                raise DataError(f"--{role} is for models that learn from text, such as {models}")
        roles |= {role: find(role, wanted) for role, wanted in options.roles.items()}
        declared = {find("column_types", name): k for name, k in options.column_types.items()}
        for name, kind in declared.items():
            is_for_labels = kind in {self._wanted.label_kind, *TASKS} - {"text"}
            if is_for_labels and name not in self._labels:
                raise DataError(f"--column_types: {kind} is for the label, not {shown(name)}")
        return roles, ignored, declared

    def layout(self, found: Sequence[LabelFinding]) -> Layout:
        assert self._first is not None
        roles, ignored, declared = self._resolve(NameIndex(self._profiles))
        surveyed, warnings, label = self._surveyed, self._warnings, found[0].column.name
        warnings += [warning for one in found for warning in one.warnings]
        rival = NameIndex(self._profiles.keys() - ignored - {label}).find(*LABEL_NAMES)
        if rival and not self._options.named_labels:
            warnings.append(
                f"column {shown(label)} is the label; to predict {shown(rival)} instead, "
                f"pass {flag('label_column', rival)}"
            )

        text, pair = roles["text_column"], roles["pair_column"]
        aside = {roles.get(role) for role in ROLES} - declared.keys()
        unused = ({*self._labels, roles["id_column"]} | ignored | aside) - set(
            map(roles.get, TEXT_OPTIONS)
        )
        profiles = {name: p for name, p in self._profiles.items() if name not in unused}
        if "number" in self._wanted.kinds:
            declared |= dict.fromkeys(filter(None, [text, pair]), "text")
        table = TableInputs(self._source, surveyed, profiles, declared, warnings, self._wanted)
        if "number" in self._wanted.kinds:
            inputs = table.choose(np.unique(self._sampled_labels, return_inverse=True)[1])
        else:
            texts = TextInputs(self._source, surveyed, profiles, declared, warnings, self._wanted)
            if self._wanted.text_roles:
                inputs = texts.in_roles(roles)
            elif self._wanted.label_kind == "text":
                inputs = texts.to_write_from(text, pair)
            else:
                inputs = texts.choose(text, pair)
        style = dataclasses.replace(
            self._first.style,
            decimal=self._decimal,
            encoding=self._options.encoding,
            skip_rows=self._options.skip_rows,
        )
        rows = surveyed if found[1:] else found[0].answers
        used = {*(one.name for one in inputs), *table.split_columns, *self._labels}
        forms = set(map(normalise, used))
        return Layout(
            inputs=tuple(inputs),
            rows=rows,
            id_column=roles["id_column"],
            weight_column=roles.get(WEIGHT),
            warnings=tuple(dict.fromkeys(warnings)),
            style=style,
            split_columns=table.split_columns,
            namesakes=tuple(n for n in self._profiles if n not in used and normalise(n) in forms),
            task_notes=tuple(one.note for one in found),
        ).with_labels([dataclasses.replace(f.column, missing=rows - f.answers) for f in found])

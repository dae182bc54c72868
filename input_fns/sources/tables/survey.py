"""One pass over training data, to find its layout."""

import collections
import dataclasses
from collections.abc import Iterable

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, NameIndex, flag, listed, shown
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions
from input_fns.sources.tables import cells, labels
from input_fns.sources.tables.chunk import Chunk, check_width
from input_fns.sources.tables.profile import ColumnProfile
from input_fns.sources.tables.table_inputs import TableInputs
from input_fns.sources.tables.text_inputs import TextInputs

_DISTINCT_VALUES = 10_000
_SAMPLED_ROWS = 1_000
_ANY_LABEL = "label"  # stands for every label that is no class, since those need no counting
_NARROW = 100  # tables with more columns than this get smaller caps, so as to need no more memory


class TableSurvey:
    def __init__(self, source: str, options: ReaderOptions, wanted: ColumnSpec) -> None:
        self._source, self._options, self._wanted = source, options, wanted
        self._has_classes = wanted.label_kind == "classes"
        self._first: Chunk | None = None
        self._label = ""
        self._counts: collections.Counter[str] = collections.Counter()
        self._first_places: dict[str, str] = {}
        self._profiles: dict[str, ColumnProfile] = {}
        self._decimal: str | None = None
        self._random = np.random.default_rng(0)
        self._sampled_labels: list[str] = []

    def run(self, chunks: Iterable[Chunk], warnings: list[str]) -> Layout:
        for chunk in chunks:
            self._add(chunk)
        if self._first is None:
            raise DataError(f"{self._source}: has no rows of data")
        return self._layout(self._first, warnings)

    def _add(self, chunk: Chunk) -> None:
        if self._first is None:
            self._first, self._label = chunk, labels.find(chunk, self._options)
            if not chunk.sparse:
                self._resolve(chunk.names)  # a mistyped flag should not cost a whole pass
        chunk = self._aligned(chunk, self._first)
        self._decimal = self._decimal or chunk.decimal
        label = self._label if self._label in chunk.columns else None
        found, indices = labels.read(chunk, label, self._options.label_map)
        if not self._has_classes:
            found = ["" if cells.is_missing(cell) else _ANY_LABEL for cell in found]
        seen = self._counts.total()
        sizes = np.bincount(indices, minlength=len(found)).tolist()
        for index, (name, size) in enumerate(zip(found, sizes, strict=True)):
            if name not in self._counts and cells.is_missing(name):
                self._first_places[name] = chunk.where(np.argmax(indices == index))
            self._counts[name] += size
        labels.check_count(self._source, self._label, self._counts)
        keep = np.array([bool(name) for name in found])[indices]
        chunk, indices = chunk.filter(keep), indices[keep]
        # Row n is sampled with probability k/n: all of a small file, and the whole length of a
        # large one, which may be sorted by label.
        scale = min(1, _NARROW / max(1, len(chunk.columns)))
        probability = max(50, _SAMPLED_ROWS * scale) / (seen + 1 + np.arange(len(chunk)))
        sampled = np.flatnonzero(self._random.random(len(chunk)) < probability)
        ignored = {chunk.names.find(name) for name in self._options.ignore_columns}
        for name in chunk.columns:
            if name not in self._profiles:
                self._profiles[name] = ColumnProfile(name, int(_DISTINCT_VALUES * scale))
            if name != self._label and name not in ignored and len(chunk):
                self._profiles[name].add(chunk, sampled, len(self._sampled_labels))
        check_width(chunk.file, len(self._profiles))
        self._sampled_labels += [found[index] for index in indices[sampled]]

    def _aligned(self, chunk: Chunk, first: Chunk) -> Chunk:
        """The chunk with its columns spelt as they were first seen."""
        if chunk.columns.keys() == first.columns.keys():
            return chunk
        known = NameIndex(self._profiles)
        columns = {}
        for name, array in chunk.columns.items():
            match = known.find(name)
            columns[name if match is None or match in chunk.columns else match] = array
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
            if found == self._label and option != "column_types":
                raise DataError(f"--{option} names {shown(found)}, which is the label column")
            return found

        roles = {}
        ignored = {find("ignore_columns", name) for name in options.ignore_columns}
        for role in ("text_column", "pair_column", "id_column"):
            wanted = getattr(options, role)
            roles[role] = find(role, wanted) if wanted else None
            if role != "id_column" and roles[role] in ignored:
                raise DataError(f"--{role} and --ignore_columns both name {shown(wanted)}")
            if role != "id_column" and wanted and "text" not in self._wanted.kinds:
                models = self._wanted.models_for("text")
                raise DataError(f"--{role} is for models that learn from text, such as {models}")
        declared = {find("column_types", name): k for name, k in options.column_types.items()}
        for name, kind in declared.items():
            if kind == self._wanted.label_kind and name != self._label:
                raise DataError(f"--column_types: {kind} is for the label, not {shown(name)}")
        return roles, ignored, declared

    def _layout(self, first: Chunk, warnings: list[str]) -> Layout:
        roles, ignored, declared = self._resolve(NameIndex(self._profiles))
        surveyed = self._counts.total() - self._counts[""]
        no_labels = ["", *labels.placeholders([name for name in self._counts if name])]
        if count := sum(self._counts.pop(name, 0) for name in no_labels):
            where = next(at for name, at in self._first_places.items() if name in no_labels)
            warnings.append(labels.left_out(count, where))
        rival = NameIndex(self._profiles.keys() - ignored - {self._label}).find(*LABEL_NAMES)
        if rival and not self._options.label_column:
            warnings.append(
                f"column {shown(self._label)} is the label; to predict {shown(rival)} instead, "
                f"pass {flag('label_column', rival)}"
            )
        is_category = declared.get(self._label) == "category"
        if self._has_classes or not self._counts:
            warnings += labels.check(self._source, self._label, self._counts, declared=is_category)

        text, pair = roles["text_column"], roles["pair_column"]
        unused = ({self._label, roles["id_column"]} | ignored) - {text, pair}
        profiles = {name: p for name, p in self._profiles.items() if name not in unused}
        table = TableInputs(self._source, surveyed, profiles, declared, warnings, self._wanted)
        if "number" in self._wanted.kinds:
            inputs = table.choose(np.unique(self._sampled_labels, return_inverse=True)[1])
        else:
            texts = TextInputs(self._source, surveyed, profiles, declared, warnings, self._wanted)
            inputs = texts.choose(text, pair)
        style = dataclasses.replace(
            first.style,
            decimal=self._decimal,
            encoding=self._options.encoding,
            skip_rows=self._options.skip_rows,
        )
        return Layout(
            inputs=tuple(inputs),
            label_column=self._label,
            label_counts=dict(sorted(self._counts.items())) if self._has_classes else {},
            rows=self._counts.total(),
            id_column=roles["id_column"],
            warnings=tuple(dict.fromkeys(warnings)),
            style=style,
            split_columns=table.split_columns,
            missing_labels=tuple(no_labels[1:]),
        )

"""One label column through a survey: its cells are counted, and then judged as a whole."""

import collections
import dataclasses
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, flag, listed, shown, type_flag
from input_fns.sources.source import TASKS, ColumnSpec, LabelColumn, ReaderOptions
from input_fns.sources.tables import (
    cells,
    codes,
    label_checks,
    label_sets,
    labels,
    limits,
    numbers,
    tasks,
)
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.label_sets import Cell
from input_fns.sources.tables.tallies import CellCount

_KINDS = {"category": "classes", "regression": "regression", "multilabel": "multilabel"}  # by type
_TASK_NAMES = {kind: task for task, kind in TASKS.items()}


@dataclasses.dataclass(frozen=True)
class LabelFinding:
    column: LabelColumn
    note: str  # its task, and why
    warnings: list[str]
    answers: int  # the rows that have a label


@dataclasses.dataclass
class TextSurvey:
    """Of a column of texts to write."""

    source: str
    name: str
    kind = "text"
    _answers: int = 0
    _blank: CellCount = dataclasses.field(default_factory=CellCount)

    def add(self, chunk: Chunk) -> np.ndarray:
        is_blank = labels.written_texts(chunk, self.name) == ""
        self._answers += int(np.sum(~is_blank))
        self._blank.count += int(is_blank.sum())
        if is_blank.any():
            self._blank.where = self._blank.where or chunk.where(np.argmax(is_blank))
        return np.where(is_blank, "", "text").astype(object)

    def finish(self) -> LabelFinding:
        if not self._answers:
            raise DataError(
                f"{self.source}: {shown(self.name)} is blank in every row; name another"
            )
        blank = self._blank
        warnings = [labels.left_out(blank.count, blank.where)] if blank.count else []
        note = f"writing {shown(self.name)}"
        return LabelFinding(LabelColumn(self.name, self.kind), note, warnings, self._answers)


def start(
    source: str, name: str, options: ReaderOptions, wanted: ColumnSpec
) -> "LabelSurvey | TextSurvey":
    """With the kind that the model or the flags ask for, if they do."""
    if wanted.label_kind == "text":
        return TextSurvey(source, name)
    if wanted.text_roles:
        if options.label_columns[1:] or options.task not in (None, "regression"):
            raise DataError("this model predicts one number; leave out --task and --label_columns")
        return LabelSurvey(source, name, options, "regression")
    is_alone = len(options.label_columns) < 2
    declared = options.column_types.get(NameIndex(options.column_types).find(name) or "", "")
    by_task, by_type = TASKS.get(options.task or ""), _KINDS.get(declared)
    if declared == wanted.label_kind:  # of a target that a user's module adds
        by_type = declared
    if not is_alone:
        kind = by_type or by_task or ("regression" if declared == "number" else None)
        return LabelSurvey(source, name, options, kind, is_alone, is_category=kind == "classes")
    kind = by_task or by_type or ("multilabel" if options.label_separator else None)
    default = None if wanted.infers_task else "classes"
    return LabelSurvey(source, name, options, kind or default, is_category=kind == "classes")


@dataclasses.dataclass
class LabelSurvey:
    source: str
    name: str
    options: ReaderOptions
    kind: str | None  # None: to be inferred
    is_alone: bool = True  # whether it is the only label column
    is_category: bool = False  # whether the user vouches for its classes

    def __post_init__(self) -> None:
        self._counts: collections.Counter[Cell] = collections.Counter()  # as they are written
        self._files: dict[Cell, str] = {}  # the first that has each
        self._read_verbatim(False)
        self._places: dict[Cell, str] = {}  # of the first of each cell
        self._rows, self._decimal = 0, self.options.decimal
        self._inference: tasks.Inference | None = None
        self._is_full = False  # only classes need every cell counted

    def _read_verbatim(self, is_verbatim: bool) -> None:
        self._spell = label_sets.speller(is_verbatim)
        self._renamed = labels.renaming(self.options.label_map, is_verbatim)

    def _has_twins(self, files: dict[str, str]) -> bool:
        """Whether labels such as 250 and 250.0 are different codes."""
        declared = NameIndex([self.name]).resolve(self.options.column_types).get(self.name)
        return bool(codes.twins(files, is_declared=declared == "category"))

    def add(self, chunk: Chunk) -> np.ndarray:
        """Each row's cell, renamed; "" where it is blank."""
        name = self.name if self.name in chunk.columns else None
        found, indices = labels.read(chunk, name, is_verbatim=True)
        self._rows, self._decimal = self._rows + len(chunk), self._decimal or chunk.decimal
        sizes = np.bincount(indices, minlength=len(found)).tolist()
        texts = list(map(self._as_text, found))
        firsts = np.unique(indices, return_index=True)[1]
        for index, (cell, size) in enumerate(zip(found, sizes, strict=True)):
            if self._is_full and not cells.is_missing(texts[index]):
                continue
            self._counts[cell] += size
            if cell not in self._places:
                row = firsts[index]
                self._places[cell], self._files[cell] = chunk.where(row), chunk.file_of(row)
        if self.kind == "classes":
            labels.refuse_sets(chunk, self.name, found, indices)
        if not self._is_full and len(self._counts) > limits.CLASSES:
            self._is_full = self._decide() != "classes"
            if not self._is_full:
                label_checks.check_count(self.source, self.name, self._classes())
        return np.array(texts, object)[indices]

    def _as_text(self, cell: Cell) -> str:
        text = self._spell(cell) if isinstance(cell, str) else ",".join(map(self._spell, cell))
        return self._renamed.get(text, text)

    def _classes(self) -> collections.Counter[str]:
        classes: collections.Counter[str] = collections.Counter()
        for cell, count in self._counts.items():
            classes[self._as_text(cell)] += count
        return classes

    def _decide(self) -> str:
        if self.kind is None and self._inference is None:
            has_lists = any(isinstance(cell, tuple) for cell in self._counts)
            counts = self._counts if has_lists else self._classes()
            marks = self._decimal, self.options.label_separator
            self._inference = tasks.infer(self.name, dict(counts.items()), *marks)
        return self.kind or (self._inference.kind if self._inference else "classes")

    def finish(self) -> LabelFinding:
        """The labels of a multilabel column are not counted yet: see `SetSurvey`."""
        files = {"".join(cell): file for cell, file in self._files.items()}
        is_verbatim = self._has_twins(files) and self._are_codes(files)
        self._read_verbatim(is_verbatim)
        kind, classes = self._decide(), self._classes()
        if kind == "multilabel":
            column = self._sets()
            how = "" if self._inference else f", split at {shown(column.separator)}"
            return LabelFinding(column, self._note(kind, how), [], self._rows)
        missing = ["", *filter(None, self._missing_labels(kind, classes))]
        warnings = []
        if count := sum(classes.pop(name, 0) for name in missing):
            where = next(at for cell, at in self._places.items() if self._as_text(cell) in missing)
            warnings.append(labels.left_out(count, where, None if self.is_alone else self.name))
        if kind == "classes" or not classes:
            warnings += label_checks.check(
                self.source, self.name, classes, self._advice, declared=self.is_category
            )
        elif len(classes) == 1:
            raise DataError(
                f"{self.source}: the label column {shown(self.name)} is {listed(classes)} in every "
                "row, so there is nothing to learn; check --label_column"
            )
        if self._inference and (rival := self._inference.rival):
            instead = "a number" if rival == "regression" else "sets of labels"
            warnings.append(
                f"column {shown(self.name)} holds {self._inference.reason}, and is read as "
                f"{len(classes):,} classes; to predict {instead}, pass {self._advice(rival)}, and "
                f"to confirm the classes, pass {self._advice('classification')}"
            )
        counts = dict(sorted(classes.items())) if kind == "classes" else {}
        if kind == "regression":
            warnings += numbers.mixed_currencies(self.name, pa.array(list(classes), pa.string()))
        column = LabelColumn(self.name, kind, counts, tuple(missing[1:]), is_verbatim=is_verbatim)
        return LabelFinding(column, self._note(kind), warnings, self._rows - count)

    def _are_codes(self, texts: Collection[str]) -> bool:
        """A quantity may be written as 3 and as 3.0 as well."""
        is_open = self.kind is None and self._inference is None
        if is_open and codes.evidence(self.name, texts, len(texts) / self._rows):
            return True
        return self._decide() == "classes"

    def _missing_labels(self, kind: str, classes: collections.Counter[str]) -> list[str]:
        if kind != "classes":
            return list(filter(cells.is_missing, classes))
        usual = [name for name in classes if name.lower() in cells.MISSING_CATEGORY]
        return labels.placeholders(list(filter(None, classes))) or ([] if self.is_alone else usual)

    def _sets(self) -> LabelColumn:
        items = {cell: label_sets.items_of(cell) for cell in self._counts}
        lists = [one for one in items.values() if one is not None]
        for item in (item for one in lists for item in one if "." in item):
            if labels.as_numbers([item]) is not None and self.kind is None:
                raise DataError(
                    f"{self.source}: the label column {shown(self.name)} holds lists of numbers, "
                    f"such as {shown(item)}; give each number a column, and name those in "
                    f"--label_columns, or pass {self._advice('multilabel')} if they are labels"
                )
        texts = [str(cell) for cell, one in items.items() if one is None]
        separator = self.options.label_separator or label_sets.separator_for(texts)
        lists = [label_sets.parts_of(cell, separator) for cell in self._counts]
        is_multi_hot = label_sets.are_marks(lists)
        size = max(map(len, lists))
        for odd in (one for one in lists if is_multi_hot and not label_sets.is_whole(one, size)):
            raise DataError(
                f"{self.source}: the label column {shown(self.name)} has a 0 or a 1 for each of "
                f"{size} labels, but one cell is {shown(', '.join(odd))}; write them all that way"
            )
        files = {
            part: file
            for cell, file in self._files.items()
            for part in label_sets.parts_of(cell, separator, cells.verbatim)
        }
        column = LabelColumn(
            self.name, "multilabel", separator=separator, is_multi_hot=is_multi_hot
        )
        return dataclasses.replace(column, is_verbatim=not is_multi_hot and self._has_twins(files))

    def _advice(self, task: str) -> str:
        """The flag that asks for a task."""
        if self.is_alone:
            return flag("task", task)
        declared = type_flag(self.name, "category" if task == "classification" else task)
        return f"{declared} (or --task, for every column)"

    def _note(self, kind: str, how: str = "") -> str:
        task = f"{_TASK_NAMES.get(kind, kind)} for {shown(self.name)}"
        if self._inference is None:
            return task + how
        note = f"{task}, which holds {self._inference.reason}"
        if kind == "regression":
            note += f"; if these are classes, pass {self._advice('classification')}"
        return note

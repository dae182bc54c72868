"""Chunks as the `Rows` of a layout."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, NameIndex, listed, shown
from input_fns.sources.source import Column, Layout, ReaderOptions, Rows, SplitColumn
from input_fns.sources.stream import Warn
from input_fns.sources.tables import cells, dates, labels, numbers, sequences
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.profile import TOO_LARGE, CellCount, read_as_missing


class RowConverter:
    def __init__(self, layout: Layout, options: ReaderOptions, warn: Warn) -> None:
        self._layout, self._options, self._warn = layout, options, warn
        self._origins = layout.origins()
        self._faults: dict[tuple[str, str], CellCount] = collections.defaultdict(CellCount)
        self._unlabelled = CellCount()
        self._present: set[str] = set()
        self._labelled: set[str] = set()  # the label columns that have been found
        self._has_ids = False
        self._date_orders: dict[tuple[str, str], str | None] = {}

    def run(self, source: str, chunks: Iterable[Chunk], *, labelled: bool) -> Iterator[Rows]:
        rows = 0
        for chunk in chunks:
            columns = self._match(chunk)
            found = None
            if labelled:
                chunk, found = self._labels(chunk)
            if len(chunk):
                rows += len(chunk)
                yield Rows(self._inputs(chunk, columns), found, self._ids(chunk))
        if labelled and not rows:
            lacking = "with a label" if self._present else "of data"
            raise DataError(f"{source}: has no rows {lacking}")
        if self._unlabelled.count:
            self._warn(labels.left_out(self._unlabelled.count, self._unlabelled.where))
        for (name, fault), tally in self._faults.items():
            if tally.count:
                self._warn(read_as_missing(name, tally, fault))
        absent = [c.name for c in self._layout.inputs if c.name not in self._present]
        if absent and rows:
            self._warn(f"{source}: no row has {listed(absent)}, so the model gets missing values")

    def _match(self, chunk: Chunk) -> dict[str, str | None]:
        """The chunk's column for each input."""
        matched: dict[str, str | None] = {}
        typed = (self._options.text_column, self._options.pair_column)
        for index, column in enumerate(self._layout.inputs):
            names = [column.name, self._origins[column.name]]
            if column.kind in ("text", "sequence"):
                # Also by the name of the export's input.
                names.append("text_pair" if index else column.kind)
                names = [*filter(None, typed[index : index + 1])] or names
            matched[column.name] = chunk.names.find(*names)
            if matched[column.name] is not None:
                self._present.add(column.name)
        absent = [self._origins[n] for n, found in matched.items() if found is None]
        if absent and (not chunk.sparse or (chunk.columns and not self._present)):
            advice = ""
            if self._layout.inputs[0].kind in ("text", "sequence"):
                index = list(matched).index(absent[0])
                absent = [typed[index] or absent[0]]
                advice = f"; name one with --{'pair' if index else 'text'}_column"
            raise DataError(
                f"{chunk.file}: has no column {listed(dict.fromkeys(absent), 5)}, which the model "
                f"needs; {chunk.names.advice(absent[0])}{advice}"
            )
        return matched

    def _labels(self, chunk: Chunk) -> tuple[Chunk, list[Any]]:
        """Without the rows that have no label at all."""
        columns = self._layout.label_columns()
        typed = self._options.named_labels or ("",) * len(columns)
        if len(typed) != len(columns):
            raise DataError(
                f"{chunk.file}: the model predicts {listed([one.name for one in columns])}; name "
                "as many label columns, in that order, or none"
            )
        found = [
            labels.answers(chunk, self._label_name(chunk, one.name, name), one, self._options)
            for one, name in zip(columns, typed, strict=True)
        ]
        keep = np.any([[cell is not None for cell in one] for one in found], axis=0)
        if not keep.all():
            self._unlabelled.where = self._unlabelled.where or chunk.where(np.argmin(keep))
            self._unlabelled.count += int((~keep).sum())
        kept = [one[keep].tolist() for one in found]
        return chunk.filter(keep), list(zip(*kept, strict=True)) if kept[1:] else kept[0]

    def _label_name(self, chunk: Chunk, trained: str, typed: str) -> str | None:
        is_alone = len(self._layout.targets) < 2
        name = chunk.names.find(*([typed] if typed else [trained, *LABEL_NAMES * is_alone]))
        if name is None and not (chunk.sparse and trained in self._labelled):
            wanted = typed or trained
            advice = "name one with --label_column" if is_alone else "add it, even if it is blank"
            raise DataError(
                f"{chunk.file}: has no label column {shown(wanted)}; "
                f"{chunk.names.advice(wanted)}; {advice}"
            )
        self._labelled.add(trained)
        return name

    def _ids(self, chunk: Chunk) -> list[str] | None:
        wanted = self._options.id_column or self._layout.id_column
        if chunk.unit == "file" and chunk.files is not None:
            return list(chunk.files)
        if not wanted:
            return None
        name = chunk.names.find(wanted)
        if name is not None:
            self._has_ids = True
            return cells.tidy(chunk.strings(name)).to_pylist()
        if self._has_ids:
            return [""] * len(chunk)
        if NameIndex([wanted]).find(self._layout.id_column or "") is None:
            raise chunk.names.error(chunk.file, wanted, "id_column")
        return None

    def _inputs(self, chunk: Chunk, matched: Mapping[str, str | None]) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for column in self._layout.inputs:
            name, origin = matched[column.name], self._origins[column.name]
            if column.name in inputs:
                continue
            if name is None:
                blank = chunk.with_columns({column.name: pa.nulls(len(chunk))})
                inputs[column.name] = self._convert(blank, column.name, column)
            elif origin != column.name and name == chunk.names.find(origin):
                facts = self._layout.split_columns[origin]
                split = self._date_parts if facts.kind == "date" else self._list_items
                parts = np.ascontiguousarray(split(chunk, name, facts).T, np.float32)
                inputs.update(zip(facts.inputs, parts, strict=False))
            else:
                inputs[column.name] = self._convert(chunk, name, column)
        return inputs

    def _convert(self, chunk: Chunk, name: str, column: Column) -> Any:
        if column.kind == "number":
            return self._numbers(chunk, name, column)
        if column.kind == "sequence":
            found = self._sequences(chunk, name, column.shape[0])
            return np.split(found.steps, np.cumsum(found.lengths)[:-1])
        if column.is_verbatim:
            return cells.as_written(chunk.strings(name).to_pylist())
        if column.kind == "text":
            return cells.to_numpy(cells.tidy(chunk.strings(name)))
        distinct, indices = cells.encode(chunk.strings(name))
        return cells.to_numpy(cells.categories(distinct))[indices]

    def _numbers(self, chunk: Chunk, name: str, column: Column) -> np.ndarray:
        array = chunk.columns[name]
        parsed = numbers.read(array, chunk.decimal)
        for row in np.flatnonzero(parsed.doubtful)[:1]:
            raise numbers.doubt(chunk.where(row), name, str(array[row]))
        if parsed.stray.any():
            if np.isnan(parsed.values).all() and parsed.stray.sum() > 2 and not column.has_words:
                raise _other_kind(chunk, name, "numbers", parsed.stray)
            self._faults[name, "is not a number"].add(chunk, name, parsed.stray)
        too_large = np.abs(parsed.values) > numbers.FLOAT32_MAX
        self._faults[name, TOO_LARGE].add(chunk, name, too_large)
        return np.where(too_large, np.nan, parsed.values).astype(np.float32)

    def _sequences(self, chunk: Chunk, name: str, channels: int | None) -> sequences.Sequences:
        found = sequences.read(chunk, name, channels)
        self._faults[name, TOO_LARGE].add_too_large(chunk, found)
        steps = np.where(np.abs(found.steps) > numbers.FLOAT32_MAX, np.nan, found.steps)
        return sequences.Sequences(steps.astype(np.float32), found.lengths)

    def _list_items(self, chunk: Chunk, name: str, facts: SplitColumn) -> np.ndarray:
        found, size = self._sequences(chunk, name, None), len(facts.inputs)
        sizes = found.lengths * found.steps.shape[1]
        for row in np.flatnonzero((sizes != size) & (sizes > 0))[:1]:
            cause = f"{shown(name)} has {sizes[row]:,} numbers, but had {size:,} in training"
            raise DataError(f"{chunk.where(row)}: {cause}")
        items = np.full((len(chunk), size), np.nan, np.float32)
        items[sizes > 0] = found.steps.reshape(-1, size)
        return items

    def _date_parts(self, chunk: Chunk, name: str, facts: SplitColumn) -> np.ndarray:
        distinct, indices = cells.encode(chunk.strings(name))
        declared = {chunk.names.find(n): kind for n, kind in self._options.column_types.items()}
        order = self._date_orders.get((chunk.file, name))
        order = order or declared.get(name, "").partition("_")[2] or facts.order
        found = dates.parse(distinct, order)
        self._date_orders[chunk.file, name] = found.order or order
        for row in np.flatnonzero(found.doubtful[indices])[:1]:
            raise DataError(f"{chunk.where(row)}: {dates.doubt(name, chunk.columns[name][row])}")
        stray = np.isnan(found.parts[:, 0]) & ~cells.are_missing(distinct, cells.MISSING_NUMBER)
        if np.isnan(found.parts).all() and stray[indices].sum() > 2:
            raise _other_kind(chunk, name, "dates", stray[indices])
        self._faults[name, "is not a date"].add(chunk, name, stray[indices])
        return found.parts[indices]


def _other_kind(chunk: Chunk, name: str, kind: str, stray: np.ndarray) -> DataError:
    row = int(stray.argmax())
    return DataError(
        f"{chunk.where(row)}: column {shown(name)} held {kind} in training, but here only "
        f"cells such as {shown(chunk.columns[name][row])}; write them as the training data does"
    )

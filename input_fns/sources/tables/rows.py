"""Chunks as the `Rows` of a layout."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, listed, shown
from input_fns.sources.source import Column, Layout, ReaderOptions, Rows, SplitColumn
from input_fns.sources.stream import Warn
from input_fns.sources.tables import (
    cells,
    dates,
    labels,
    list_texts,
    numbers,
    respelling,
    sequences,
)
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.matching import ColumnMatcher
from input_fns.sources.tables.number_lists import SHORTENED
from input_fns.sources.tables.roles import RoleReader
from input_fns.sources.tables.tallies import TOO_LARGE, CellCount, read_as_missing


class RowConverter:
    def __init__(self, layout: Layout, options: ReaderOptions, warn: Warn) -> None:
        self._layout, self._options, self._warn = layout, options, warn
        self._origins = layout.origins()
        self._faults: dict[tuple[str, str], CellCount] = collections.defaultdict(CellCount)
        self._unlabelled = CellCount()
        self._has_ids = False
        self._date_orders: dict[tuple[str, str], str | None] = {}

    def run(self, source: str, chunks: Iterable[Chunk], *, labelled: bool) -> Iterator[Rows]:
        rows, matcher = 0, ColumnMatcher(self._layout, self._options, labelled=labelled)
        role_reader = RoleReader(self._layout, self._options, self._warn)
        for chunk in chunks:
            inputs, targets = matcher.inputs(chunk), matcher.labels(chunk) if labelled else {}
            matcher.refuse_shared(chunk, inputs | targets)
            chunk, found = self._labels(chunk, targets) if labelled else (chunk, None)
            if len(chunk):
                rows += len(chunk)
                ids = self._ids(chunk, matcher.id(chunk))
                roles = role_reader.read(chunk) if labelled else {}
                yield Rows(self._inputs(chunk, inputs, matcher), found, ids, roles)
        if labelled and not rows:
            lacking = "with a label" if matcher.present else "of data"
            raise DataError(f"{source}: has no rows {lacking}")
        if self._unlabelled.count:
            self._warn(labels.left_out(self._unlabelled.count, self._unlabelled.where))
        for (name, fault), tally in self._faults.items():
            if tally.count:
                self._warn(read_as_missing(name, tally, fault))
        absent = [c.name for c in self._layout.inputs if c.name not in matcher.present]
        if absent and rows:
            self._warn(f"{source}: no row has {listed(absent)}, so the model gets missing values")

    def _labels(self, chunk: Chunk, matched: Mapping[str, str | None]) -> tuple[Chunk, list[Any]]:
        """Without the rows that have no label at all."""
        found = [
            labels.answers(chunk, matched[one.name], one, self._options, self._layout.edition)
            for one in self._layout.label_columns()
        ]
        keep = np.any([[cell is not None for cell in one] for one in found], axis=0)
        if not keep.all():
            self._unlabelled.where = self._unlabelled.where or chunk.where(np.argmin(keep))
            self._unlabelled.count += int((~keep).sum())
        kept = [one[keep].tolist() for one in found]
        return chunk.filter(keep), list(zip(*kept, strict=True)) if kept[1:] else kept[0]

    def _ids(self, chunk: Chunk, name: str | None) -> list[str] | None:
        if chunk.unit == "file" and chunk.files is not None:
            return list(chunk.files)
        if name is not None:
            self._has_ids = True
            return pc.ascii_trim_whitespace(chunk.strings(name)).to_pylist()
        if self._has_ids:
            return [""] * len(chunk)
        wanted = self._options.id_column
        if wanted and NameIndex([wanted]).find(self._layout.id_column or "") is None:
            raise chunk.names.error(chunk.file, wanted, "id_column")
        return None

    def _inputs(
        self, chunk: Chunk, matched: Mapping[str, str | None], matcher: ColumnMatcher
    ) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for column in self._layout.inputs:
            name, origin = matched[column.name], self._origins[column.name]
            if column.name in inputs:
                continue
            if name is None:
                blank = chunk.with_columns({column.name: pa.nulls(len(chunk))})
                inputs[column.name] = self._convert(blank, column.name, column)
            elif origin != column.name and name == matcher.origin(chunk, origin):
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
        if column.kind == "text" and column.is_verbatim:
            return cells.as_written(chunk.strings(name).to_pylist())
        distinct, indices = self._words(chunk, name, column)
        found = cells.tidy(distinct)
        if column.kind not in ("text", "bag", "node"):
            found = respelling.as_trained(cells.categories(found, column.is_verbatim), column)
        return cells.to_numpy(found)[indices]

    def _words(self, chunk: Chunk, name: str, column: Column) -> tuple[pa.Array, np.ndarray]:
        """The distinct cells, and each row's index among them."""
        encoded = pc.dictionary_encode(chunk.strings(name))
        strings, indices = encoded.dictionary, cells.to_numpy(encoded.indices)
        # A user's feature reads any other kind.
        is_own_kind = column.kind not in ("text", "bag", "node", "category")
        if self._layout.edition == 1 or is_own_kind or cells.is_list(chunk.columns[name].type):
            return strings, indices
        for row in np.flatnonzero(list_texts.are_shortened(strings)[indices])[:1]:
            raise DataError(f"{chunk.where(row)}: {shown(name)} {SHORTENED}")
        return list_texts.joined(strings, column.holds_lists), indices

    def _numbers(self, chunk: Chunk, name: str, column: Column) -> np.ndarray:
        parsed = read_numbers(chunk, name, column, self._layout.edition)
        for row in np.flatnonzero(parsed.doubtful)[:1]:
            raise numbers.doubt(chunk.where(row), name, cells.text_at(chunk.columns[name], row))
        if parsed.stray.any():
            if np.isnan(parsed.values).all() and parsed.stray.sum() > 2 and not column.has_words:
                raise _other_kind(chunk, name, "numbers", parsed.stray)
            self._faults[name, "is not a number"].add(chunk, name, parsed.stray)
        too_large = np.abs(parsed.values) > numbers.FLOAT32_MAX
        self._faults[name, TOO_LARGE].add(chunk, name, too_large)
        return np.where(too_large, np.nan, parsed.values).astype(np.float32)

    def _sequences(self, chunk: Chunk, name: str, channels: int | None) -> sequences.Sequences:
        if self._layout.edition == 1 and chunk.columns[name].type == pa.string():
            single = numbers.read(chunk.columns[name], chunk.decimal)  # 1,234 was one number
            if not single.stray.any():
                chunk = chunk.with_columns({name: pa.array(single.values)})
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
        distinct, indices = cells.encode(_date_texts(chunk, name))
        declared = chunk.names.resolve(self._options.column_types).get(name, "")
        so_far, edition = self._date_orders.get((chunk.file, name)), self._layout.edition
        order = so_far or declared.partition("_")[2] or facts.order
        found = dates.parse(distinct, order, edition)
        if found.is_mixed and chunk.files is not None:
            return np.concatenate([self._date_parts(p, name, facts) for p in chunk.by_file(name)])
        if so_far and found.order not in (None, so_far) and edition > 1:
            firsts = dates.ORDERS[str(found.order)], dates.ORDERS[so_far]
            raise DataError(
                f"{chunk.where(0)}: from about here, {shown(name)} has the {firsts[0]} first, but "
                f"above it was read with the {firsts[1]} first; write its dates like 2024-01-31"
            )
        if chunk.files is None:
            self._date_orders[chunk.file, name] = found.order or order
        for row in np.flatnonzero(found.doubtful[indices])[:1]:
            cell = cells.text_at(chunk.columns[name], row)
            raise DataError(f"{chunk.where(row)}: {dates.doubt(name, cell)}")
        stray = np.isnan(found.parts[:, 0]) & ~dates.are_missing(distinct)
        if np.isnan(found.parts).all() and stray[indices].sum() > 2:
            raise _other_kind(chunk, name, "dates", stray[indices])
        self._faults[name, "is not a date"].add(chunk, name, stray[indices])
        return found.parts[indices]


def read_numbers(chunk: Chunk, name: str, column: Column, edition: int) -> numbers.ParsedNumbers:
    """Where training had only 0 and 1, true and false are those."""
    array = chunk.columns[name]
    parsed = numbers.read(array, chunk.decimal, edition)
    if column.categories and parsed.stray.any():
        return numbers.read(numbers.with_truths(array), chunk.decimal, edition)
    return parsed


def _date_texts(chunk: Chunk, name: str) -> pa.Array:
    """pandas' `to_json` writes a date as its milliseconds since 1970."""
    array = chunk.columns[name]
    if chunk.sparse and array.type == pa.int64():
        latest = pc.max(pc.abs(array)).as_py() or 0
        if 1e10 < latest < 1e13 and not dates.may_hold_dates(chunk.strings(name)):
            return array.cast(pa.timestamp("ms")).cast(pa.string()).fill_null("")
    return chunk.strings(name)


def _other_kind(chunk: Chunk, name: str, kind: str, stray: np.ndarray) -> DataError:
    row = int(stray.argmax())
    cell = shown(cells.text_at(chunk.columns[name], row))
    return DataError(
        f"{chunk.where(row)}: column {shown(name)} held {kind} in training, but here only "
        f"cells such as {cell}; write them as the training data does"
    )

"""Facts about a column's cells, each gathered chunk by chunk in bounded memory."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import counted, shown
from input_fns.sources.tables import cells, dates, number_lists, numbers, sequences
from input_fns.sources.tables.chunk import Chunk

TOO_LARGE = "is infinite or too large for float32"
_DISTINCT_BYTES = 4 << 20


@dataclasses.dataclass
class CellCount:
    """How many cells are of some sort, and the first of them."""

    count: int = 0
    where: str = ""
    cell: str = ""

    def add(self, chunk: Chunk, name: str, rows: np.ndarray) -> None:
        count = int(np.count_nonzero(rows))
        if count and not self.count:
            row = int(rows.argmax())
            self.where, self.cell = chunk.where(row), cells.text_at(chunk.columns[name], row)
        self.count += count

    def add_too_large(self, chunk: Chunk, found: sequences.Sequences) -> None:
        steps, channels = np.nonzero(np.abs(found.steps) > numbers.FLOAT32_MAX)
        if len(steps) and not self.count:
            self.where = chunk.where(found.row_of(steps[0]))
            self.cell = str(found.steps[steps[0], channels[0]])
        self.count += len(steps)


def read_as_missing(name: str, tally: CellCount, fault: str) -> str:
    others = f", like {counted(tally.count - 1, 'later cell')}" if tally.count > 1 else ""
    return (
        f"{tally.where}: {shown(tally.cell)} in column {shown(name)} {fault}, "
        f"so it is read as missing{others}"
    )


class Distinct:
    """Counts distinct values up to a cap. Past it, only the first and their share are kept."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self.values = pa.array([], pa.string())  # in the order in which they came
        self.found = 0
        self.among = 0
        self.capped = False

    def add(self, values: pa.Array, cell_count: int) -> None:
        if self.capped or not len(values):
            return
        unique = pc.unique(pa.concat_arrays([self.values, values]) if self.found else values)
        self.found, self.among = len(unique), self.among + cell_count
        self.capped = self.found > self._cap or unique.nbytes > _DISTINCT_BYTES
        self.values = unique[: self._cap]


class Spellings(Distinct):
    """The distinct cells as they are written, and the file that first had each."""

    def __init__(self, cap: int) -> None:
        super().__init__(cap)
        self._files: list[str] = []

    def add_from(self, chunk: Chunk, name: str, tidied: pa.Array, cell_count: int) -> None:
        self.add(tidied, cell_count)
        new = self.values[len(self._files) :]
        if chunk.files is None or not len(new):
            self._files += [chunk.file] * len(new)
        else:
            rows = pc.index_in(new, cells.tidy(chunk.strings(name))).fill_null(0)
            self._files += map(chunk.file_of, rows.to_pylist())

    def files(self) -> dict[str, str]:
        return dict(zip(self.values.to_pylist(), self._files, strict=True))

    def filled(self) -> pa.Array:
        return self.values.filter(~cells.are_missing(self.values, cells.MISSING_NUMBER))


@dataclasses.dataclass
class DateTally:
    declared_order: str | None
    count: int = 0
    zeros: int = 0  # words that are missing among dates
    order: str | None = None  # that the cells show
    doubtful: CellCount = dataclasses.field(default_factory=CellCount)
    short: CellCount = dataclasses.field(default_factory=CellCount)  # with a year of two digits
    parts: int = 2  # how many of `dates.PARTS` the cells have

    def add(self, chunk: Chunk, name: str, distinct: pa.Array, indices: np.ndarray) -> None:
        found = dates.parse(distinct, self.order or self.declared_order)
        if found.is_mixed and chunk.files is not None:
            for part in chunk.by_file(name):
                self.add(part, name, *cells.encode(part.strings(name)))
            return
        is_date = ~np.isnan(found.parts[:, 0])
        is_zero = dates.are_missing(distinct) & ~cells.are_missing(distinct, cells.MISSING_NUMBER)
        self.count += int(is_date[indices].sum())
        self.zeros += int(is_zero[indices].sum())
        self.order = self.order or found.order
        self.doubtful.add(chunk, name, found.doubtful[indices])
        self.short.add(chunk, name, (found.is_short & is_date)[indices])
        self.parts = max(self.parts, found.depth)


@dataclasses.dataclass
class ListTally:
    """Of lists of numbers, whether the file's format has lists or they are written as text."""

    count: int = 0  # that are not empty
    channels: int | None = None
    lengths: set[int] = dataclasses.field(default_factory=set)  # the shortest and the longest
    fault: DataError | None = None  # which matters only if the column turns out to be an input
    too_large: CellCount = dataclasses.field(default_factory=CellCount)
    is_typed: bool = False
    written: int = 0  # words that look like lists
    is_bracketed: bool = False
    are_digits: bool = True  # no item is written with a sign or a fraction
    is_padded: bool = False  # an item has a leading zero
    is_ascending: bool = True
    _items: int = 0
    _size: float = 0.0
    _change: float = 0.0

    @property
    def is_smooth(self) -> bool:
        """Whether neighbours are alike, as measurements are and the ids of tokens are not."""
        return self._items >= 4 * self.count and self._change < self._size / 2

    def add_texts(self, words: pa.Array, counts: np.ndarray) -> None:
        if not self.written and not number_lists.are_lists(words[:20]).any():
            return
        are_lists = number_lists.are_lists(words)
        lists = words.filter(are_lists)
        self.written += int(counts[are_lists].sum())
        self.is_bracketed |= bool(cells.matches(lists, r"^\w*[\[({]").any())
        self.are_digits &= not cells.matches(lists, r"[.-]").any()
        self.is_padded |= self.are_digits and bool(cells.matches(lists, r"(^|[\s;|])0\d").any())

    def add(self, chunk: Chunk, name: str) -> None:
        try:
            found = sequences.read(chunk, name, self.channels)
        except DataError as fault:
            self.fault = self.fault or fault
            self.count += 1
            return
        lengths = found.lengths[found.lengths > 0]
        if not len(lengths):
            return
        self.count += len(lengths)
        self.channels = found.steps.shape[1]
        seen = self.lengths | {int(lengths.min()), int(lengths.max())}
        self.lengths = {min(seen), max(seen)}
        self.too_large.add_too_large(chunk, found)
        if self.written and (self.are_digits or self.is_ascending):
            values = np.nan_to_num(found.steps[:, 0]).clip(-1e30, 1e30)
            changes = np.delete(np.diff(values), np.cumsum(lengths)[:-1] - 1)  # within each list
            self.are_digits &= bool((values == np.floor(values)).all())
            self.is_ascending &= bool((changes > 0).all())
            self._items += len(values)
            self._change += np.abs(changes).sum()
            self._size += np.abs(values).mean() * len(changes)

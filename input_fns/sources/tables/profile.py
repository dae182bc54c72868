"""What one column holds, gathered chunk by chunk in bounded memory, and so its kind."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import counted, shown
from input_fns.sources.tables import cells, dates, numbers, sequences
from input_fns.sources.tables.chunk import Chunk

TOO_LARGE = "is infinite or too large for float32"
_DISTINCT_BYTES = 4 << 20
_CODE = r"^\s*0\d+\s*$"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[\pL°][\pL°/²³ ]{0,9}$"
# Scripts that put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_PROBE = 200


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
            self.where, self.cell = chunk.where(row), str(chunk.columns[name][row]).strip()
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
    """Counts distinct values up to a cap. Past it, only their share so far is kept."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._values: pa.Array | None = None
        self.found = 0
        self.among = 0
        self.capped = False

    def add(self, values: pa.Array, cell_count: int) -> None:
        if self.capped or not len(values):
            return
        merged = values if self._values is None else pa.concat_arrays([self._values, values])
        unique = pc.unique(merged)
        self.found, self.among = len(unique), self.among + cell_count
        self.capped = self.found > self._cap or unique.nbytes > _DISTINCT_BYTES
        self._values = None if self.capped else unique


class ColumnProfile:
    def __init__(self, name: str, distinct_cap: int) -> None:
        self.name = name
        self.numbers = 0
        self.whole = True
        self.low, self.high = np.inf, -np.inf
        self.words = CellCount()  # cells that are neither numbers nor missing
        self.codes = CellCount()  # numbers with leading zeros
        self.doubtful = CellCount()
        self.too_large = CellCount()
        self.filled = 0  # cells that are not blank
        self.categories = 0  # cells that are not missing as categories
        self.distinct_numbers = Distinct(distinct_cap)
        self.distinct_words = Distinct(distinct_cap)
        self._probed = self._probed_length = self._probed_units = 0.0
        self.dates = 0
        self.date_order: str | None = None
        self.doubtful_dates = CellCount()
        self.has_times = False
        self.lists = 0
        self.channels: int | None = None
        self.lengths: set[int] = set()  # the shortest and the longest
        self.list_fault: DataError | None = None
        self.unreadable: str | None = None
        self.sample: dict[int, Any] = {}  # by the row's place in the survey's sample

    @property
    def distinct(self) -> int | None:
        both = (self.distinct_numbers, self.distinct_words)
        return None if any(part.capped for part in both) else sum(part.found for part in both)

    @property
    def distinct_share(self) -> float:
        both = (self.distinct_numbers, self.distinct_words)
        return sum(part.found for part in both) / max(1, sum(part.among for part in both))

    @property
    def mean_words(self) -> float:
        return self._probed_length / max(1, self._probed)

    @property
    def has_units(self) -> bool:
        return self._probed_units > 0.9 * self._probed

    def add(self, chunk: Chunk, sampled: np.ndarray, first_place: int) -> None:
        array = chunk.columns[self.name]
        if sequences.holds_sequences(array.type):
            self._add_lists(chunk)
            return
        values = numbers.read_plain(array, chunk.decimal)
        if values is not None and not self._has_codes(array, values):
            count = self._add_numbers(chunk, values, values)
            blank = len(array) - count
            if blank and array.type == pa.string():
                blank = array.null_count + int(cells.mask(pc.equal(array, "")).sum())
            self.filled += len(array) - blank
            self.categories += count
            sample = values[sampled].tolist()
        elif (strings := cells.as_strings(array)) is not None:
            sample = self._add_strings(chunk, strings, sampled)
        else:
            self.unreadable = str(array.type)
            return
        self.sample.update(enumerate(sample, first_place))

    def _has_codes(self, array: pa.Array, values: np.ndarray) -> bool:
        if array.type != pa.string() or not self.whole or (values > np.floor(values)).any():
            return False
        # Only a cell that is longer than its number needs can have a leading zero.
        digits = cells.to_numpy(pc.binary_length(pc.ascii_trim_whitespace(array)).fill_null(0))
        padded = (digits > 1) & (values >= 0) & (values < 10.0 ** np.minimum(digits - 1, 300))
        return bool(pc.any(pc.match_substring_regex(array.filter(padded), _CODE)).as_py())

    def _add_numbers(self, chunk: Chunk, by_row: np.ndarray, for_distinct: np.ndarray) -> int:
        present = by_row[~np.isnan(by_row)]
        if len(present):
            self.numbers += len(present)
            self.whole = self.whole and bool((present == np.floor(present)).all())
            self.low, self.high = min(self.low, present.min()), max(self.high, present.max())
            if max(-self.low, self.high) > numbers.FLOAT32_MAX:
                self.too_large.add(chunk, self.name, np.abs(by_row) > numbers.FLOAT32_MAX)
            if not self.distinct_numbers.capped:
                known = for_distinct[~np.isnan(for_distinct)] + 0.0  # -0.0 is 0.0
                self.distinct_numbers.add(pa.array(known), len(known))
        return len(present)

    def _add_strings(self, chunk: Chunk, strings: pa.Array, sampled: np.ndarray) -> list[Any]:
        distinct, indices = cells.encode(strings)
        counts = np.bincount(indices, minlength=len(distinct))
        parsed = numbers.parse(distinct, chunk.decimal)
        named = cells.categories(distinct)
        is_number, is_category = ~np.isnan(parsed.values), cells.mask(pc.not_equal(named, ""))
        as_word = is_category & ~is_number
        if is_number.any():
            is_code = cells.mask(pc.match_substring_regex(distinct, _CODE))
            as_word |= is_code
            uncoded = np.where(is_code, np.nan, parsed.values)
            self._add_numbers(chunk, parsed.values[indices], uncoded[indices])
            self.codes.add(chunk, self.name, is_code[indices])
            self.doubtful.add(chunk, self.name, parsed.doubtful[indices])
        self.filled += int(counts[cells.mask(pc.not_equal(distinct, ""))].sum())
        self.categories += int(counts[is_category].sum())
        self.distinct_words.add(named.filter(as_word), int(counts[as_word].sum()))
        if parsed.stray.any():
            self.words.add(chunk, self.name, parsed.stray[indices])
            words = distinct.filter(parsed.stray)
            self._probe(words[:_PROBE], counts[parsed.stray][:_PROBE])
            if self.dates or dates.may_hold_dates(words):
                self._add_dates(chunk, distinct, indices)
        picked = indices[sampled]
        short = pc.utf8_slice_codeunits(named.take(picked), 0, 100).to_pylist()
        return [
            word if as_word[index] else float(parsed.values[index])
            for word, index in zip(short, picked, strict=True)
        ]

    def _probe(self, words: pa.Array, counts: np.ndarray) -> None:
        if self._probed > 100 * _PROBE:
            return
        words = pc.utf8_slice_codeunits(words, 0, 200)
        spaces = cells.to_numpy(pc.count_substring_regex(words, r"[\s\pZ]+"))
        unspaced = cells.to_numpy(pc.count_substring_regex(words, _UNSPACED))
        self._probed += counts.sum()
        self._probed_length += counts @ (1 + spaces + unspaced / 2)
        self._probed_units += counts @ cells.mask(pc.match_substring_regex(words, _WITH_UNIT))

    def _add_dates(self, chunk: Chunk, distinct: pa.Array, indices: np.ndarray) -> None:
        found = dates.parse(distinct, self.date_order)
        self.dates += int((~np.isnan(found.parts[indices, 0])).sum())
        self.date_order = self.date_order or found.order
        self.doubtful_dates.add(chunk, self.name, found.doubtful[indices])
        self.has_times |= bool((found.parts[:, -1] > 0).any())

    def _add_lists(self, chunk: Chunk) -> None:
        try:
            found = sequences.read(chunk, self.name, self.channels)
        except DataError as fault:  # which matters only if the column turns out to be an input
            self.list_fault = self.list_fault or fault
            self.lists += 1
            return
        lengths = found.lengths[found.lengths > 0]
        if len(lengths):
            self.lists += len(lengths)
            self.channels = found.steps.shape[1]
            seen = self.lengths | {int(lengths.min()), int(lengths.max())}
            self.lengths = {min(seen), max(seen)}
            self.too_large.add_too_large(chunk, found)


def kind_of(column: ColumnProfile) -> str:
    """number, category, text, sequence, date, empty or unreadable."""
    if column.unreadable:
        return "unreadable"
    if column.lists:
        return "sequence"
    words = column.words.count
    if not column.categories:
        return "empty"
    if column.dates > 0.9 * (words + column.numbers):
        return "date"
    if column.numbers > words:
        if column.codes.count and column.whole:
            return "category"
        # A few words among numbers are slips; many, beside few numbers, are levels such as "3+".
        share = words / (words + column.numbers)
        if words <= 2 or share <= 0.01 or (share <= 0.2 and column.distinct_numbers.found > 20):
            return "number"
        return "category"
    return "text" if column.mean_words >= 3 and column.distinct_share > 0.5 else "category"

"""What one column holds, gathered chunk by chunk in bounded memory."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.sources.names import shown
from input_fns.sources.tables import cells, codes, dates, list_texts, numbers, sequences
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.tallies import CellCount, DateTally, Distinct, ListTally, Spellings

_CODE = r"^\s*0\d+\s*$"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[\pL°][\pL°/²³ ]{0,9}$"
# Scripts that put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_PROBE = 200


class ColumnProfile:
    def __init__(self, name: str, distinct_cap: int, declared: str = "") -> None:
        self.name, self._declared = name, declared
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
        self.spellings = Spellings(distinct_cap)
        self._probed = self._probed_length = self._probed_units = 0.0
        self.dates = DateTally(declared.partition("date_")[2] or None)
        self.lists = ListTally()
        self.holds_tokens: bool | None = None  # in lists; its first words decide
        self.unreadable: str | None = None
        self.sample: dict[int, Any] = {}  # by the row's place in the survey's sample

    @property
    def distinct(self) -> int | None:
        parts = self._distinct_parts
        return None if any(part.capped for part in parts) else sum(part.found for part in parts)

    @property
    def distinct_share(self) -> float:
        parts = self._distinct_parts
        return sum(part.found for part in parts) / max(1, sum(part.among for part in parts))

    @property
    def _distinct_parts(self) -> list[Distinct]:
        """Only their spellings tell very long integers apart."""
        is_long = self.whole and self.high > 2**53
        return [self.spellings] if is_long else [self.distinct_numbers, self.distinct_words]

    @functools.cached_property
    def code_evidence(self) -> str | None:
        """Why its numbers are codes, if they are. It is for a finished profile."""
        if self.codes.count and self.whole:
            return f"{shown(self.codes.cell)} has a leading zero"
        is_long = self.whole and self.high > codes.FLOAT32_EXACT
        has_twins = self.spellings.found > self.distinct_numbers.found + 1
        is_odd = is_long or has_twins or codes.is_named_so(self.name)
        if not is_odd and not cells.matches(self.spellings.values, codes.SUSPECT).any():
            return None
        return codes.evidence(self.name, self.spellings.filled().to_pylist(), self.distinct_share)

    @property
    def mean_words(self) -> float:
        return self._probed_length / max(1, self._probed)

    @property
    def has_units(self) -> bool:
        return self._probed_units > 0.9 * self._probed

    def add(self, chunk: Chunk, sampled: np.ndarray, first_place: int) -> None:
        array = chunk.columns[self.name]
        if sequences.holds_sequences(array.type):
            self.lists.is_typed = True
            self.lists.add(chunk, self.name)
            return
        values = numbers.read_plain(array, chunk.decimal)
        if values is not None and not self._has_codes(array, values):
            self._add_plain(chunk, array, values)
            sample = values[sampled].tolist()
        elif (strings := cells.as_strings(array)) is not None:
            sample = self._add_strings(chunk, self._as_words(array, strings), sampled)
        else:
            self.unreadable = str(array.type)
            return
        if self.lists.written > self.words.count / 2 or self._declared == "sequence":
            self.lists.add(chunk, self.name)
        self.sample.update(enumerate(sample, first_place))

    def _add_plain(self, chunk: Chunk, array: pa.Array, values: np.ndarray) -> None:
        count = self._add_numbers(chunk, values, values)
        blank = len(array) - count
        if blank and array.type == pa.string():
            blank = array.null_count + int(cells.mask(pc.equal(array, "")).sum())
        self.filled += len(array) - blank
        self.categories += count
        if not self.spellings.capped:
            can_hash = array.type == pa.string() or pa.types.is_integer(array.type)
            distinct = cells.as_strings(pc.unique(array)) if can_hash else chunk.strings(self.name)
            self.spellings.add_from(chunk, self.name, pc.ascii_trim_whitespace(distinct), count)
        if count and self._may_be_dates():
            self.dates.add(chunk, self.name, *cells.encode(chunk.strings(self.name)))

    def _may_be_dates(self) -> bool:
        """Of numbers such as 20240131."""
        if self._declared.startswith("date"):
            return True
        is_long = self.whole and 1e7 <= self.low <= self.high < 1e15
        return is_long and dates.may_hold_dates(self.spellings.values)

    def _as_words(self, array: pa.Array, strings: pa.Array) -> pa.Array:
        if cells.is_list(array.type):
            self.holds_tokens = True
            return strings
        if self.holds_tokens is None and pc.any(pc.not_equal(strings, "")).as_py():
            self.holds_tokens = list_texts.are_token_lists(strings[:_PROBE])
        return list_texts.joined(strings, bool(self.holds_tokens))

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
            is_code = cells.matches(distinct, _CODE)
            as_word |= is_code
            uncoded = np.where(is_code, np.nan, parsed.values)
            self._add_numbers(chunk, parsed.values[indices], uncoded[indices])
            self.codes.add(chunk, self.name, is_code[indices])
            self.doubtful.add(chunk, self.name, parsed.doubtful[indices])
        self.filled += int(counts[cells.mask(pc.not_equal(distinct, ""))].sum())
        self.categories += int(counts[is_category].sum())
        self.distinct_words.add(named.filter(as_word), int(counts[as_word].sum()))
        self.spellings.add_from(chunk, self.name, distinct, int(counts[is_category].sum()))
        words = distinct.filter(parsed.stray)
        if len(words):
            self.words.add(chunk, self.name, parsed.stray[indices])
            self._probe(words[:_PROBE], counts[parsed.stray][:_PROBE])
            if not self.holds_tokens:
                self.lists.add_texts(words, counts[parsed.stray])
        if self.dates.count or dates.may_hold_dates(words) or self._may_be_dates():
            self.dates.add(chunk, self.name, distinct, indices)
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
        self._probed_units += counts @ cells.matches(words, _WITH_UNIT)

"""The columns that give each row's weight, its group, its time or its part."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import GROUP, SPLIT, TIME, WEIGHT, Layout, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables import cells, dates, numbers
from input_fns.sources.tables.chunk import Chunk

_LARGEST_WEIGHT = 1e30  # a batch's weights are added up in float32
_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_CLOCK = r"\d:(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?"


class RoleReader:
    """Gives `Rows.roles`. A later file may lack these columns, unless a flag names a new one."""

    def __init__(self, layout: Layout, options: ReaderOptions, warn: Warn) -> None:
        self._layout, self._options, self._warn = layout, options, warn
        self._date_order: str | None = None

    def read(self, chunk: Chunk) -> dict[str, np.ndarray]:
        found = {}
        if wanted := self._options.weight_column or self._layout.weight_column:
            found[WEIGHT] = self._weights(chunk, wanted)
        if wanted := self._options.group_column:
            name = chunk.names.find(wanted)
            groups = cells.tidy(chunk.strings(name)).to_pylist() if name else [""] * len(chunk)
            found[GROUP] = np.array(list(map(cells.canonical, groups)), object)
        if wanted := self._options.time_column:
            name = chunk.names.find(wanted)
            found[TIME] = self._times(chunk, name) if name else np.full(len(chunk), np.nan)
        if wanted := self._options.split_column:
            found[SPLIT] = parts(chunk, chunk.names.find(wanted)) == "validation"
        return found

    def _weights(self, chunk: Chunk, wanted: str) -> np.ndarray:
        name = chunk.names.find(wanted)
        if name is None:
            if self._layout.weight_column is None:
                raise chunk.names.error(chunk.file, wanted, "weight_column")
            self._warn(f"{chunk.file}: has no column {shown(wanted)}, so every row weighs 1")
            return np.ones(len(chunk), np.float32)
        weights = _numbers(chunk, name).values
        for row in np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST_WEIGHT)))[:1]:
            cell = cells.text_at(chunk.columns[name], row)
            raise DataError(
                f"{chunk.where(row)}: the weight in {shown(name)} is "
                f"{shown(cell) if cell else 'blank'}; give every row a number from 0 to 1e30"
            )
        return weights.astype(np.float32)

    def _times(self, chunk: Chunk, name: str) -> np.ndarray:
        """Numbers as they are, and dates as seconds."""
        array = chunk.columns[name]
        if not pa.types.is_temporal(array.type):
            parsed = _numbers(chunk, name)
            if parsed.stray.sum() <= np.isfinite(parsed.values).sum():
                _refuse_stray(chunk, name, parsed.stray)
                return parsed.values
        distinct, indices = cells.encode(chunk.strings(name))
        declared = chunk.names.resolve(self._options.column_types).get(name, "")
        found = dates.parse(distinct, self._date_order or declared.partition("_")[2] or None)
        self._date_order = found.order or self._date_order
        for row in np.flatnonzero(found.doubtful[indices])[:1]:
            raise DataError(f"{chunk.where(row)}: {dates.doubt(name, cells.text_at(array, row))}")
        year, month, day, _, hour = found.parts.T
        _refuse_stray(chunk, name, (np.isnan(year) & ~dates.are_missing(distinct))[indices])
        days = (year * 12 + month) * 31 + np.nan_to_num(day)  # only their order matters
        return np.asarray((days * 24 + hour) * 3600 + _seconds_past_the_hour(distinct))[indices]


def parts(chunk: Chunk, name: str | None) -> np.ndarray:
    """Objects [N]: each row's `Part`, or "" for none."""
    if name is None:
        return np.full(len(chunk), "", object)
    distinct, indices = cells.encode(chunk.strings(name))
    return np.array([_PARTS.get(one.lower(), "") for one in distinct.to_pylist()], object)[indices]


def _numbers(chunk: Chunk, name: str) -> numbers.ParsedNumbers:
    parsed = numbers.read(chunk.columns[name], chunk.decimal)
    for row in np.flatnonzero(parsed.doubtful)[:1]:
        raise numbers.doubt(chunk.where(row), name, cells.text_at(chunk.columns[name], row))
    return parsed


def _seconds_past_the_hour(texts: pa.Array) -> np.ndarray:
    clocks = (one or {} for one in pc.extract_regex(texts, _CLOCK).to_pylist())
    return np.array([60 * int(c.get("minutes", 0)) + float(c.get("seconds") or 0) for c in clocks])


def _refuse_stray(chunk: Chunk, name: str, stray: np.ndarray) -> None:
    for row in np.flatnonzero(stray)[:1]:
        cell = shown(cells.text_at(chunk.columns[name], row))
        raise DataError(
            f"{chunk.where(row)}: the time in {shown(name)} is {cell}; write every time as a "
            "number, or every one as a date such as 2024-01-31"
        )

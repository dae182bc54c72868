"""Python's values as `Rows`, through the code that reads files, so that both give one answer."""

import datetime
import decimal
import difflib
import itertools
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.source import Layout, ReaderOptions, Rows
from input_fns.sources.tables import limits, numbers, records
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.names import Names, counted, listed, normalise, shown
from input_fns.sources.tables.rows import Converter

_SOURCE = "predict"
_DEEPEST = 32

_log = logging.getLogger(__name__)


def read(
    numbered: Iterator[tuple[int, Any]], layout: Layout, aliases: Mapping[str, str]
) -> Iterator[Rows]:
    table = _Table(layout, aliases)
    blocks = iter(lambda: list(itertools.islice(numbered, limits.SPARSE_ROWS)), [])
    converter = Converter(layout, ReaderOptions(), _log.warning)
    return converter.run(_SOURCE, map(table.chunk, blocks), labelled=False)


def _where(index: int) -> str:
    return f"{_SOURCE}, row {index}"


def sentence(row: Any, index: int) -> Any:
    if hasattr(row, "items"):
        return {str(key): _plain(value, _where(index)) for key, value in row.items()}
    return _plain(row, _where(index))


where = _where


class _Table:
    """Rows for a model of table rows, texts or sequences."""

    def __init__(self, layout: Layout, aliases: Mapping[str, str]) -> None:
        self._layout = layout
        self._kind = layout.inputs[0].kind
        source_of = layout.origins()
        # As the training file had them: a date or a list is one column, and several inputs.
        self._columns = list(dict.fromkeys(source_of.get(c.name, c.name) for c in layout.inputs))
        self._source_of = source_of
        self._meaning = dict(aliases)
        self._meaning |= {name: name for name in (*source_of, *self._columns)}
        self._names = Names(self._meaning)

    def chunk(self, block: list[tuple[int, Any]]) -> Chunk:
        places = np.array([index for index, _ in block])
        rows = [self._named(row, _where(index)) for index, row in block]
        columns = records.to_columns(rows, lambda row: _where(places[row]))
        chunk = Chunk(_SOURCE, columns, places, "row", sparse=True, decimal=".")
        for column in self._layout.inputs:
            had_words = column.has_words
            if column.kind == "number" and column.name in columns and not had_words:
                for row in np.flatnonzero(numbers.read(columns[column.name], ".").stray)[:1]:
                    raise DataError(
                        f"{chunk.where(row)}: {shown(column.name)} is "
                        f"{shown(rows[row][column.name])}, but must be a number, or None"
                    )
        return chunk

    def _named(self, row: Any, where: str) -> dict[str, Any]:
        if hasattr(row, "_asdict"):
            row = row._asdict()
        if not hasattr(row, "items"):
            return dict(zip(self._columns, self._in_order(row, where), strict=True))
        named: dict[str, Any] = {}
        others = []
        for key, value in _leaves(row, "", 0):
            found = self._names.find(key)
            name = self._meaning[found] if found is not None else self._as_id(key)
            if name is None:
                others.append(key)
            elif name in named:
                raise DataError(f"{where}: has {shown(name)} twice, once as {shown(key)}")
            else:
                named[name] = _plain(value, where)
        self._check(named, others, where)
        return named

    def _as_id(self, key: str) -> str | None:
        name = self._layout.id_column
        return name if name and normalise(key) == normalise(name) else None

    def _check(self, named: Mapping[str, Any], others: list[str], where: str) -> None:
        given = {self._source_of.get(name, name) for name in named}
        absent = [name for name in self._columns if name not in given]
        if others and len(absent) == len(self._columns):
            raise DataError(
                f"{where}: has {listed(others, 5)}, but the model takes {listed(self._columns)}"
            )
        strange = {normalise(key): key for key in others}
        for name in absent if strange else ():
            for close in difflib.get_close_matches(normalise(name), strange, 1, 0.75):
                raise DataError(
                    f"{where}: has {shown(strange[close])} but no {shown(name)}; correct the name, "
                    "or give None for a missing value"
                )
        for column in self._layout.inputs:
            value = named.get(column.name)
            if column.kind in ("number", "category") and _holds_numbers(value):
                raise DataError(f"{where}: {shown(column.name)} must be one value, not a list")

    def _in_order(self, row: Any, where: str) -> list[Any]:
        """A value for each column, from a row that names none."""
        value = _plain(row, where)
        count = len(self._columns)
        if self._kind == "sequence":
            if value is None or isinstance(value, list):
                return [value]
            wanted = "a list or an array of steps"
        elif self._kind == "text":
            texts = value if isinstance(value, list) else [value]
            if len(texts) == count and all(t is None or isinstance(t, str) for t in texts):
                return texts
            wanted = "a string" if count == 1 else "a pair of strings"
        else:
            if isinstance(value, list) and len(value) == count:
                self._check(dict(zip(self._columns, value, strict=True)), [], where)
                return value
            wanted = f"a list of {counted(count, 'value')}"
        raise DataError(
            f"{where}: is {shown(value)}, but must be {wanted}, or a dict with "
            f"{listed(self._columns)}"
        )


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, list) and not all(isinstance(one, str) for one in value)


def _leaves(row: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, Mapping) and depth < _DEEPEST:
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _plain(value: Any, where: str, depth: int = 0) -> Any:
    """The value as JSON would hold it."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' two
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value.astype("datetime64[s]"))
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple) and depth < _DEEPEST:
        return [_plain(one, where, depth + 1) for one in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            raise DataError(f"{where}: has bytes that are not UTF-8 text; decode them") from None
    raise DataError(
        f"{where}: has a value of type {type(value).__name__}; give strings, numbers, dates, lists "
        "of numbers or None"
    )

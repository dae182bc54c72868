"""Rows held as Python dicts, as Arrow columns."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from input_fns.sources.tables import sequences
from input_fns.sources.tables.cells import is_missing
from input_fns.sources.tables.chunk import check_width

_REFUSED = (pa.ArrowException, OverflowError, UnicodeError, TypeError)
MAX_DEPTH = 32


def to_columns(rows: Sequence[Mapping[str, Any]], wheres: Sequence[str]) -> dict[str, pa.Array]:
    """`wheres` has what messages call each row."""
    columns: dict[str, dict[int, Any]] = {}
    for index, row in enumerate(rows):
        for key, value in leaves(row):
            if (name := _encodable(key).strip()) not in columns:
                columns[name] = {}
                check_width(wheres[index], len(columns))
            columns[name][index] = value
    return {
        name: _to_array(list(map(values.get, range(len(rows))))) for name, values in columns.items()
    }


def leaves(row: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """A row's values, with those of nested objects as `outer.inner`."""
    for key, value in row.items():
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            yield from leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _to_array(values: list[Any]) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 or types == {int, float}:
        try:
            return pa.array(values)
        except _REFUSED:
            pass
    if list not in types:
        return pa.array([_as_text(value) for value in values], pa.string())
    lists = [None if isinstance(value, str) and is_missing(value) else value for value in values]
    try:
        return pa.array(lists)
    except _REFUSED:
        given = [value for value in values if isinstance(value, list)]
        if not _holds_numbers(given[0]) or all(_is_span(value[0]) for value in given if value):
            return pa.array([_as_text(value) for value in values], pa.string())
    low, high = 0, len(lists) - 1  # finds the shortest run of rows that Arrow refuses
    while low < high:
        middle = (low + high) // 2
        try:
            pa.array(lists[: middle + 1])
            low = middle + 1
        except _REFUSED:
            high = middle
    return sequences.faulty(len(values), low, _as_text(values[low]) or "")


def _holds_numbers(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return not isinstance(value, str | dict)


def _is_span(item: Any) -> bool:
    """Such as [0, 5, "PER"], which is no list of numbers with a fault in it."""
    is_triple = isinstance(item, list) and len(item) > 2 and str in map(type, item)
    return is_triple or isinstance(item, dict)


def _as_text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return _encodable(value) if isinstance(value, str) else json.dumps(value, default=repr)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, as in a text that was cut inside an emoji."""
    return text if text.isascii() else text.encode(errors="replace").decode()

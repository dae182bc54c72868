"""A table that is one JSON value, in the layouts of pandas' `to_json` and `to_dict`."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from input_fns.errors import DataError
from input_fns.sources.names import counted, flag, listed, match_names, normalise
from input_fns.sources.tables import header, headerless, records
from input_fns.sources.tables.chunk import ReadRequest

Row = dict[str, Any]
_INDEX = re.compile(r"index|level_\d+")
_ROW_NAME = re.compile(r"[(\[\d-].*")  # a number, a date or a tuple


def rows_of(request: ReadRequest, table: Any) -> Iterable[Row] | None:
    """None if the value is just one row. An index is no column."""
    if isinstance(table, list):
        return _named(request, table, _given_names(request, table[0]))
    known = header.known_names(request)
    if {"columns", "data"} <= table.keys() <= {"columns", "data", "index", "name"}:
        if _all(list, [table["columns"], table["data"]]):
            return _named(request, table["data"], list(map(_column_name, table["columns"])))
        return None
    if _all(dict, table.values()):
        return None if _is_one_row(table, known) else _of_objects(request, table, known)
    if _all(list, table.values()) and _may_be_columns(request, table):
        return _named(request, zip(*table.values(), strict=True), list(table))
    lists = {key: one for key, one in table.items() if isinstance(one, list) and _all(dict, one)}
    rows = max(lists.values(), key=len, default=None)
    if rows is None or (
        _is_one_row(table, known) and _trained(request, rows[0]) <= _trained(request, table)
    ):
        return None
    if (alike := [key for key, one in lists.items() if one[0].keys() == rows[0].keys()])[1:]:
        raise DataError(
            f"{request.name}: holds several tables, under {listed(alike, 5)}; save each in a file "
            "of its own"
        )
    keys = table["schema"].get("primaryKey") if isinstance(table.get("schema"), dict) else None
    index = {key for key in keys or () if _INDEX.fullmatch(str(key))}
    return ({k: v for k, v in row.items() if k not in index} for row in rows)


def _all(kind: type, values: Collection[Any]) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)


def _is_one_row(table: Row, known: Collection[str]) -> bool:
    leaves = records.leaves(table)
    return any(normalise(name) in known and not isinstance(one, list) for name, one in leaves)


def _column_name(name: Any) -> str:
    return ".".join(map(str, name)) if isinstance(name, list) else str(name)


def _trained(request: ReadRequest, names: Collection[str]) -> int:
    """How many of these are columns of the training data."""
    return len(match_names(request.trained.column_names(), names)) if request.trained else 0


def _given_names(request: ReadRequest, first_row: list[Any]) -> list[str]:
    names = list(request.options.column_names or request.trained_style.column_names)
    is_short = len(first_row) < len(names) and not request.labelled
    return headerless.without_labels(request, names) if is_short else names


def _may_be_columns(request: ReadRequest, table: Row) -> bool:
    """Lists of one length are the cells of one row, to a model that takes lists."""
    lengths = {len(column) for column in table.values()}
    if len(lengths) > 1 or all(_all(dict, column) for column in table.values()):
        return False
    trained = request.trained
    if trained is None or request.labelled:
        return "tokens" not in request.wanted.kinds
    if any(one.kind == "list" for one in trained.split_columns.values()):
        return False
    is_words = all(isinstance(v, str) and " " not in v for one in table.values() for v in one)
    single = ("number", "category") if is_words else ("number", "category", "text")
    return all(column.kind in single for column in trained.inputs)


def _of_objects(
    request: ReadRequest, table: dict[str, Row], known: Collection[str]
) -> Iterable[Row]:
    """Either each column holds its rows, as by default, or each row holds its columns."""
    inner = dict.fromkeys(key for one in table.values() for key in one)

    def merit(names: Collection[str]) -> tuple[bool, int, bool, int]:
        """Of the keys, as the names of columns."""
        is_known = any(normalise(name) in known for name in names)
        are_words = not all(map(_ROW_NAME.fullmatch, names))
        return are_words, _trained(request, names), is_known, -len(names)

    if merit(inner) > merit(table):
        return table.values()
    return ({name: column.get(key) for name, column in table.items()} for key in inner)


def _named(request: ReadRequest, rows: Iterable[Any], names: list[str]) -> Iterator[Row]:
    for number, row in enumerate(rows, 1):
        cells = list(row) if isinstance(row, list | tuple) else [row]
        if not names:
            example = ",".join([*(f"c{place}" for place in range(1, len(cells))), "label"][-20:])
            raise DataError(
                f"{request.name}: its rows are lists, with no names; name the columns in their "
                f"order, such as {flag('column_names', example)}"
            )
        elif len(cells) != len(names) or len(set(names)) < len(names):
            raise DataError(
                f"{request.name}, row {number}: has {counted(len(cells), 'cell')}, but the "
                f"columns have {counted(len(set(names)), 'different name')}; give each its own"
            )
        elif cells != names:
            yield dict(zip(names, cells, strict=True))

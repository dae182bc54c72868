"""The text of a flat list in a cell, as Python, NumPy, JSON and Postgres write it."""

import ast
import json
import re

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|[^\s,]+(?: [^\s,]+)*")
_LIST = re.compile(
    rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]|\[[^][]*\]|\{{[^{{}}:]*\}}|\(\s*(?:['\"].*|\d+,[\d,\s]*)?\)",
    re.DOTALL,
)


def items(cell: str) -> list[str] | None:
    """Each item's text, without its quotes. None if the cell is no list."""
    if not _LIST.fullmatch(cell):
        return [] if cell == "set()" else None
    inner = cell[1:-1]
    if re.fullmatch(r"[\d.\s]*", inner):  # NumPy puts no commas between numbers
        return [number.removesuffix(".") for number in inner.split()]
    return [_unquoted(item) for item in _ITEM.findall(inner)]


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (SyntaxError, ValueError):
        return item

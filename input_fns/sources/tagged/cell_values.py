"""The lists that a row's cells hold, spell out or join."""

import ast
import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from input_fns.sources.tables import list_texts
from input_fns.sources.tagged import annotations, schemes
from input_fns.sources.tagged.sentence import as_text, is_flat

_NESTED = re.compile(r"""\[\s*[\[({]|\{\s*['"]\w+['"]\s*:""")
_NUMPY_SCALAR = re.compile(r"""\bnp\.(?:str_|int\d+)\(('(?:[^'\\]|\\.)*'|"[^"]*"|-?\d+)\)""")
_UNPARSED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parsed(cell: Any) -> Any:
    """The list or object that a cell spells out, or else the cell."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{", "(")):
        return cell
    if "np." in text:
        text = _NUMPY_SCALAR.sub(r"\1", text)
    with contextlib.suppress(*_UNPARSED):  # most of Python's lists differ from JSON only in quotes
        is_simple = '"' not in text and "\\" not in text
        return json.loads(text.replace("'", '"') if is_simple else text, parse_float=str)
    if _NESTED.match(text):
        with contextlib.suppress(*_UNPARSED):  # NumPy puts no commas between objects
            return ast.literal_eval(re.sub(r"\}\s+\{", "}, {", text))
    items = list_texts.items(text)
    return cell if items is None else items


def unpacked(row: Mapping[str, Any], texts: frozenset[str]) -> dict[str, Any]:
    """With lists in place of their texts."""
    cells = {name: one if name in texts else parsed(one) for name, one in row.items()}
    return annotations.regrouped(cells)


def words(value: Any) -> list[str] | None:
    """The items of a flat list, or the texts of Prodigy's tokens."""
    if is_flat(value):
        return value if type(value) is not list else list(map(as_text, value))
    if isinstance(value, list) and all(isinstance(one, dict) and "text" in one for one in value):
        return [as_text(one["text"]) for one in value]
    return None


def split(text: str, count: int) -> list[str]:
    """Tags that are joined by spaces or by a mark. `count` is how many there should be."""
    spaced = text.split()
    if len(spaced) == count and not re.fullmatch(r"(\S+[,;|] +)+\S+", text):
        return spaced
    if all(map(schemes.fits, spaced)) and not re.search("[,;|]", text):
        return spaced
    # A tag may itself hold a space, as B-Person Name does.
    for between in (",", ";", r"\|", r"\s+(?=O(?:\s|$)|[BIESLUM][-_])"):
        if len(parts := [one.strip() for one in re.split(between, text)]) == count and all(parts):
            return parts
    return spaced


def filled_by_column(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).extend([] if value in (None, "", []) else [value])
    return columns


def mostly(answers: Iterable[bool]) -> bool:
    return sum(1 if answer else -1 for answer in answers) > 0


def are_lists(cells: Sequence[Any]) -> bool:
    return mostly(isinstance(parsed(cell), list | dict) for cell in cells)

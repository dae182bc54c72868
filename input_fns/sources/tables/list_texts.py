"""The text of a flat list in a cell, as Python, NumPy, JSON and Postgres write it."""

import ast
import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.sources.tables import cells, number_lists

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|[^\s,]+(?: [^\s,]+)*")
_LIST = re.compile(
    rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]|\[[^][]*\]|\{{[^{{}}:]*\}}|\(\s*(?:['\"].*|\d+,[\d,\s]*)?\)",
    re.DOTALL,
)

# For Arrow. A token is in quotes, perhaps as NumPy 2 prints it, or it is missing.
_TOKEN = rf"(?:np\.str_\(|u)?(?:{_QUOTED})\)?|None|null|nan|\.\.\."
_OPEN, _CLOSE = r"^(?:array\(\[|c\(|[\[({])\s*", r"(?:[\])}]|\],\s*dtype=[^()]*\))$"
_TOKENS = rf"(?s){_OPEN}(?:(?:{_TOKEN})[\s,]*)*{_CLOSE}"
_SHORTENED = rf"""(?s)^[^'"]*(?:(?:{_QUOTED})[^'".]*)+\.\.\."""
# With no quotes, as Postgres and Spark write them.
_BARE_TOKENS = r'(?s)^\[[^\[\]{}]*\]$|^\{(?:"(?:[^"\\]|\\.)*"|[^{}"])*\}$'
_DICT_OR_TUPLES = rf"^\{{\s*(?:{_QUOTED}|\w+)\s*[:=]|^\[\s*\(\S"
_QUOTED_ITEM = r"""(?:(?:np\.str_\(|u)?(?:'([^']*)'|"([^"]*)")\)?|\w+)[\s,]*"""
_BARE_ITEM = r'(?:"([^"]*)"|([^,]+)),?\s*'
_ESCAPED_ITEM = re.compile(rf"({_QUOTED})|([^\s,'\"]+(?: [^\s,'\"]+)*)", re.DOTALL)


def items(cell: str) -> list[str] | None:
    """Each item's text, without its quotes. None if the cell is no list."""
    if not _LIST.fullmatch(cell):
        return [] if cell == "set()" else None
    inner = cell[1:-1]
    if re.fullmatch(r"[\d.\s]*", inner):  # NumPy puts no commas between numbers
        return [number.removesuffix(".") for number in inner.split()]
    return [_unquoted(item) for item in _ITEM.findall(inner)]


def are_token_lists(strings: pa.Array) -> bool:
    """Whether a column's cells are lists of tokens, with or without quotes."""
    strings = pc.utf8_trim_whitespace(strings)
    strings = strings.filter(~cells.are_missing(strings, cells.MISSING_CATEGORY))
    if not len(strings) or cells.matches(strings, r"^(\w+\(|[\[({])").mean() < 0.9:
        return False
    lists = strings.filter(_are_quoted(strings) | _are_bare(strings))
    several = cells.matches(lists, r"""[,'"]""") & ~number_lists.are_lists(lists)
    return len(lists) >= 0.9 * len(strings) and bool(several.mean() > 0.1)


def joined(strings: pa.Array, holds_lists: bool) -> pa.Array:
    """With each list of tokens as those tokens, between spaces.

    Unless the column `holds_lists`, the tokens must be in quotes, so that `[deleted]` stays.
    """
    if not cells.matches(strings, r"^\s*(\w+\(|[\[({])").any():
        return strings
    lists = pc.utf8_trim_whitespace(strings)
    quoted = _are_quoted(lists)
    if not holds_lists:
        quoted &= cells.matches(lists, r"""['"]|^\[\]$""")
    bare = _are_bare(lists) & ~quoted & holds_lists
    escaped = (quoted | bare) & cells.mask(pc.match_substring(lists, "\\"))
    lists = cells.replaced(lists, quoted, f"{_OPEN}|{_CLOSE}", "")
    lists = pc.if_else(bare, pc.utf8_slice_codeunits(lists, 1, -1), lists)
    lists = cells.replaced(lists, quoted & ~escaped, _QUOTED_ITEM, r"\1\2 ")
    lists = cells.replaced(lists, bare & ~escaped, _BARE_ITEM, r"\1\2 ")
    slow = map(_joined_with_escapes, lists.filter(escaped).to_pylist(), bare[escaped])
    lists = pc.replace_with_mask(lists, pa.array(escaped), pa.array(slow, pa.string()))
    return pc.if_else(quoted | bare, pc.utf8_trim_whitespace(lists), strings)


def are_shortened(strings: pa.Array) -> np.ndarray:
    """Whether each cell is a list of tokens in which `...` stands for some of them."""
    found = cells.matches(strings, _SHORTENED)
    return found & _are_quoted(strings) if found.any() else found


def _are_quoted(strings: pa.Array) -> np.ndarray:
    return cells.matches(strings, _TOKENS)


def _are_bare(strings: pa.Array) -> np.ndarray:
    return cells.matches(strings, _BARE_TOKENS) & ~cells.matches(strings, _DICT_OR_TUPLES)


def _joined_with_escapes(inner: str, is_bare: bool) -> str:
    found = _ESCAPED_ITEM.findall(inner)
    text = " ".join(
        _unquoted(quoted) if quoted else bare for quoted, bare in found if quoted or is_bare
    )
    return text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (SyntaxError, ValueError):
        return item

"""Lists of numbers that are written as text: `[1, 2]`, `[[1. 2.] [3. 4.]]`, `{1,2}`, `1;2`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.tables import cells, numbers
from input_fns.sources.tables.chunk import Chunk

SHORTENED = "has lost items to the ... that NumPy prints; save each array's .tolist() instead"
# What Python, NumPy, PyTorch and R print round a number or a list.
WRAPPERS = (
    (r"(?:np\.\w+|tensor|Decimal)\('?([^()\[\]',]*)'?\)", r"\1"),
    (r"(?:array|tensor|list)\((\[[^()]*\])(?:[^()\[\]]|\([\d, ]*\))*\)", r"\1"),
    (r"^c\(", "("),
)
_ITEM = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?|nan?|null|none|\?|true|false|\.\.\."
_SHAPE = rf"(?i)^[\s\[\],;|]*(({_ITEM})[\s\[\],;|]+)*(({_ITEM})\.*)?$"
_BETWEEN_STEPS = r"\][\s,;]*\["
_NESTED = rf"^\[\s*\[|{_BETWEEN_STEPS}"
COMMA_INSIDE = r"\d,-?\d+(\.\d*)?(\s*[;|]\s*|\s+)-?\d"  # 1,5;2,5 is two numbers, or two steps
EMPTY_ITEM = r"(^|[,;])\s*([,;])"


def _plain(tidied: pa.Array) -> pa.Array:
    """With no wrappers, and with square brackets."""
    if pc.any(pc.match_substring(tidied, "(")).as_py():
        for pattern, replacement in WRAPPERS:
            tidied = pc.replace_substring_regex(tidied, pattern, replacement)
    if cells.matches(tidied, r"[({})]").any():
        for old, new in zip("({})", "[[]]", strict=True):
            tidied = pc.replace_substring(tidied, old, new)
    return tidied


def are_lists(tidied: pa.Array) -> np.ndarray:
    """One number alone counts as a list."""
    texts = _plain(tidied)
    return cells.matches(texts, _SHAPE) & cells.matches(texts, r"[\d\[]")


def parse(chunk: Chunk, name: str, has_channels: bool) -> pa.Array:
    """A column of strings as lists of numbers or, where any cell has steps, as lists of lists."""
    texts = pc.utf8_trim_whitespace(chunk.strings(name))
    texts = pc.if_else(cells.are_missing(texts, cells.MISSING_NUMBER), "", _plain(texts))

    def refuse(rows: np.ndarray, cause: str) -> None:
        for row in np.flatnonzero(rows)[:1]:
            cell = shown(cells.text_at(chunk.columns[name], row))
            raise DataError(f"{chunk.where(row)}: {shown(name)} is {cell}, which {cause}")

    refuse(cells.matches(texts, r"\.\.\."), SHORTENED)
    opened, closed = (cells.to_numpy(pc.count_substring(texts, mark)) for mark in "[]")
    refuse(opened != closed, "is cut short, as in a spreadsheet's full cell; save the whole list")
    refuse(cells.matches(texts, r"^\[\s*\[\s*\["), "has three levels; make each step a flat list")
    texts = _with_steps_marked(texts, chunk.decimal, refuse)

    is_nested = has_channels or cells.matches(texts, _NESTED).any()
    inner = _trimmed(texts)
    rows = pc.split_pattern_regex(inner, _BETWEEN_STEPS) if is_nested else None
    steps = _items(inner if rows is None else _trimmed(rows.flatten()))
    parsed = numbers.read(steps.flatten(), ".")
    if parsed.stray.any():
        parsed = numbers.read(numbers.with_truths(steps.flatten()), ".")
    for item in np.flatnonzero(parsed.stray)[:1]:
        step = pc.list_parent_indices(steps)[item].as_py()
        row = step if rows is None else pc.list_parent_indices(rows)[step].as_py()
        cause = f"must be a list of numbers, but holds {shown(steps.flatten()[item])}"
        raise DataError(f"{chunk.where(row)}: {shown(name)} {cause}")
    lists = pa.ListArray.from_arrays(steps.offsets, pa.array(parsed.values))
    return lists if rows is None else pa.ListArray.from_arrays(rows.offsets, lists)


def _with_steps_marked(
    texts: pa.Array, decimal: str | None, refuse: Callable[[np.ndarray, str], None]
) -> pa.Array:
    """With `][` between the steps of `1 2; 3 4` or `1,2 3,4`, and with decimal points."""
    inside = cells.matches(texts, COMMA_INSIDE)
    if inside.any() and not pc.any(pc.match_substring(texts, ".")).as_py():
        if decimal is None:
            flags = "--decimal=, if its commas are decimal marks, or --decimal=. if they are not"
            refuse(inside, f"can be read in two ways; pass {flags}")
        if decimal == ",":
            texts, inside = pc.replace_substring(texts, ",", "."), np.zeros_like(inside)
    by_mark = cells.matches(texts, r"[;|]")
    if by_mark.any():
        has_steps = by_mark & cells.matches(texts, r"[\d.][ ,]+[-+.\d]")
        texts = cells.replaced(texts, has_steps, r"\]?\s*[;|]\s*\[?", "][")
    is_bare = ~cells.mask(pc.starts_with(texts, "["))
    return cells.replaced(texts, inside & is_bare & ~by_mark, r"\s+", "][")


def _trimmed(texts: pa.Array) -> pa.Array:
    """Null where a list is empty."""
    inner = pc.ascii_rtrim(pc.ascii_ltrim(texts, "[ \t\r\n"), "], \t\r\n")
    return pc.if_else(pc.equal(inner, ""), pa.scalar(None, pa.string()), inner)


def _items(lists: pa.Array) -> pa.Array:
    has_gaps = cells.matches(lists, EMPTY_ITEM)
    for _ in range(2):  # since two matches cannot share a comma
        lists = cells.replaced(lists, has_gaps, EMPTY_ITEM, r"\1nan\2")
    for mark in ",;|":
        lists = pc.replace_substring(lists, mark, " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lists))

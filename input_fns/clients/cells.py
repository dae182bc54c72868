"""One cell of a user's row, as the readers of files would give it. None is a missing one."""

import contextlib
import datetime
import math
import re
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.sources.tables.cells import MISSING_NUMBER
from input_fns.sources.tables.list_texts import items
from input_fns.sources.tables.respelling import respelling_of
from input_fns.sources.tables.rewrites import DOUBT, DOUBTFUL
from input_fns.sources.tagged.raw_text import words_and_punctuation

Columns = Mapping[str, Any]  # for each column, a value for each row
Rules = Sequence[Sequence[str]]


def rewritten(text: str, rules: Rules) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def as_text(cell: Any) -> str:
    if isinstance(cell, list | tuple):
        return " ".join(map(as_text, cell))
    return "" if cell is None or cell != cell else str(cell)


def numbers_in(text: str, rules: Rules) -> list[float]:
    if (plain := rewritten(text, rules)) == DOUBTFUL:
        raise ValueError(f"{text!r} {DOUBT}")
    return [x if abs(x) <= 3.4028235e38 else math.nan for x in map(float, plain.split())]


def read_number(cell: Any, *, rules: Rules) -> float:
    if isinstance(cell, int | float | np.number):
        return numbers_in(str(float(cell)), ())[0]
    (number,) = numbers_in(text := as_text(cell).strip(), rules)
    if math.isnan(number) and text.lower() not in MISSING_NUMBER:
        warnings.warn(f"{text!r} is not a number, and is read as missing", stacklevel=1)
    return number


def read_date(cell: Any, *, rules: Rules) -> list[float]:
    """The year, month, day, weekday (Monday is 0) and hour."""
    fields = numbers_in(as_text(cell), rules)
    with contextlib.suppress(ValueError):
        year, month, day, hour, half = fields
        # The calendar repeats every 400 years.
        date = datetime.date(2000 + int(year) % 400, int(month), 1 if math.isnan(day) else int(day))
        weekday = day if math.isnan(day) else date.weekday()
        return [year, month, day, weekday, hour if math.isnan(half) else hour % 12 + half]
    return [math.nan] * 5


def read_steps(cell: Any, *, rules: Rules, channels: int) -> np.ndarray:
    """[steps, channels]."""
    is_list = isinstance(cell, list | tuple | np.ndarray)
    text = " ".join(map(str, np.array(cell, float).flat)) if is_list else as_text(cell)
    values = numbers_in(text, rules)
    if len(values) % channels:
        raise ValueError(f"has {len(values)} numbers, and each step must have {channels}")
    return np.reshape(values, (-1, channels))


def read_list(cell: Any, *, rules: Rules, size: int) -> list[float]:
    values = read_steps(cell, rules=rules, channels=1)[:, 0].tolist()
    if len(values) not in (0, size):
        raise ValueError(f"has {len(values)} numbers, but had {size} in training")
    return list(values or [math.nan] * size)


def read_array(cell: Any, *, rules: Rules, shape: Sequence[int]) -> np.ndarray:
    values = np.ravel(numbers_in(cell, rules) if isinstance(cell, str) else np.array(cell, float))
    if values.size != math.prod(shape) or not np.isfinite(values).all():
        raise ValueError(f"must have {math.prod(shape)} finite numbers")
    return values.reshape(shape)


def read_text(cell: Any, *, rules: Rules) -> str:
    return unicodedata.normalize("NFC", rewritten(as_text(cell), rules))


def read_category(cell: Any, *, rules: Rules, known: Sequence[str], width: int) -> str:
    """Another spelling of one that training had is read as that. Short codes get their zeros."""
    text = read_text(cell, rules=rules)
    if width:
        return text.zfill(width) if re.fullmatch("[0-9]+", text) else text
    return respelling_of(tuple(known))(text) if known else text


def read_tokens(cell: Any) -> list[str]:
    """A list, or one that was printed with its quotes, or tokens between spaces."""
    if isinstance(cell, list | tuple):
        return list(map(as_text, cell))
    text = as_text(cell).strip()
    return (text[:2] in ("['", '["') and items(text)) or text.split()


def read_running_text(cell: Any) -> list[str]:
    """As tokens, which know their places in it."""
    return words_and_punctuation(cell) if isinstance(cell, str) else read_tokens(cell)


def unchanged(cell: Any) -> Any:
    return cell


def one_for_each(columns: Columns, *, inputs: Mapping[str, str]) -> Columns:
    """Each of these inputs is one column. A missing number is NaN, and a missing category ""."""
    return {name: columns[column] for name, column in inputs.items()}


def padded_sequences(columns: Columns, *, column: str, max_length: int) -> Columns:
    """`sequence` has the first `max_length` steps, padded with zeros, and `length` counts them."""
    kept = [one[:max_length] for one in columns[column]]
    return {"sequence": padded(kept, 0.0), "length": list(map(len, kept))}


def padded(rows: Sequence[Any], filler: Any, shape: tuple[int, ...] = ()) -> np.ndarray:
    """[rows, the longest row or 1, ...]. `shape` is that of a value, unless the rows show it."""
    shape = shape or np.shape(rows[0])[1:]
    result = np.full((len(rows), max(1, *map(len, rows)), *shape), filler)
    for row, values in zip(result, rows, strict=True):
        row[: len(values)] = np.reshape(values, (-1, *shape))
    return result

"""Cells that look like numbers but name things, so that their spelling matters."""

import collections
import decimal
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

import numpy as np

from input_fns.sources.names import normalise, shown
from input_fns.sources.tables import cells

FLOAT32_EXACT = 2**24  # float32 has every whole number up to here
# A filter: a column of small numbers with no such cell holds no codes, unless it is named so.
SUSPECT = r"^0\d|^\d+[Ee]\d+$"
_FEW = 20
_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
_FROM_PANDAS = re.compile(r"-?(0|[1-9][0-9]*)(\.0)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(([, \u202f'][0-9]{3})+|(\.[0-9]{3}){2,})")
_LETTERED = re.compile(r"[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+")  # programs write 1e+05 or 1.0E5
_NAMES_CODES = re.compile(r"(.*_)?(code|icd|diag[a-z]*|dx|version|sku)_?\d*")
_NAMES_TIMES = re.compile(r"time|date|stamp|epoch|(^|_)(ts|at|t|day)($|_)")
_UNIX_SECONDS = (8e8, 2.2e9)  # from 1995 to 2039


def twins(files: Mapping[str, str], *, is_declared: bool) -> list[str]:
    """Codes such as 250 and 250.0, if the column tells any apart. `files` has each cell's first.

    One blank makes pandas write integers as 1.0, so the twins must come from one file, and the
    column must hold something else than such integers, or be declared to hold categories.
    """
    if not is_declared and all(
        _FROM_PANDAS.fullmatch(one) or cells.is_missing(one) for one in files
    ):
        return []
    whole = filter(re.compile(r"-?[0-9]+(\.0+)?").fullmatch, files)
    for group in _alike(whole, cells.canonical):
        if len(group) > 2 or files[group[0]] == files[group[1]]:
            return group
    return []


def equal_numbers(texts: Iterable[str]) -> list[list[str]]:
    """Each group spells one number in several ways."""
    return _alike(filter(_DECIMAL.fullmatch, texts), decimal.Decimal)


def _alike(texts: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups = collections.defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return [group for group in groups.values() if group[1:]]


def ungrouped(text: str) -> str:
    """20,000,001 as 20000001. One point alone may be a decimal mark, so it stays."""
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text


def is_named_so(name: str) -> bool:
    return bool(_NAMES_CODES.fullmatch(normalise(name)))


def evidence(name: str, texts: Collection[str], distinct_share: float) -> str | None:
    """Why a column's different cells, which look like numbers, are codes. None if they are not."""
    pointed = [text for text in texts if "." in text]
    lettered = list(filter(_LETTERED.fullmatch, texts))
    if lettered and not pointed and len(lettered) >= len(texts) / 10:
        return f"{shown(lettered[0])} looks like a code"
    padded = next((text for text in pointed if re.match(r"0[0-9]+\.", text)), None)
    # An instrument that pads its measurements gives them all as many decimals.
    if padded and len({len(one.partition(".")[2]) for one in texts if one[:1].isdigit()}) > 1:
        return f"{shown(padded)} has a leading zero"
    is_named, repeats = is_named_so(name), distinct_share <= 0.4
    if is_named or (repeats and len(texts) <= _FEW):
        for group in equal_numbers(pointed and [t for t in texts if t[:1] != "-"]):  # not -0.0
            # pandas writes 1 as 1.0, so those two spellings alone show nothing.
            if len([text for text in group if "." in text]) > 1 and (is_named or len(group) > 2):
                return f"it has both {shown(group[0])} and {shown(group[1])}"
    integers = _long_integers(name, texts)
    lengths = set(map(len, integers))
    is_serial = len(lengths) == 1 and min(lengths) >= 12 and not _are_round(integers)
    # Amounts that are so long, such as those of a cryptocurrency, differ in length.
    is_too_long = min(lengths, default=0) > 20 and max(lengths) < min(lengths) + 4
    is_too_long = is_too_long and not _are_round(integers)
    if is_too_long or (repeats and (is_serial or lost_in_float32(name, texts))):
        return f"{shown(max(integers, key=len))} has more digits than float32 keeps"
    return None


def lost_in_float32(name: str, texts: Collection[str]) -> bool:
    """Whether float32 makes many of these whole numbers equal."""
    integers = _long_integers(name, texts)
    with np.errstate(over="ignore"):
        kept = len(np.unique(np.array(list(map(float, integers)), np.float32)))
    return kept < 0.99 * len(integers)


def _long_integers(name: str, texts: Collection[str]) -> list[str]:
    """None of them if they are short, or if they are Unix times, which are quantities."""
    digits = (ungrouped(text).removesuffix(".0") for text in texts)
    found = [text for text in digits if text.isascii() and text.isdigit()]
    if len(found) < 0.9 * len(texts) or max(map(len, found), default=0) < 8:
        return []
    middle, (low, high) = float(sorted(found, key=float)[len(found) // 2]), _UNIX_SECONDS
    may_be_times = any(low <= middle / 1000**unit <= high for unit in range(4))
    are_times = may_be_times and (len(found) > 100 or _NAMES_TIMES.search(normalise(name)))
    return [] if are_times else list(dict.fromkeys(found))


def _are_round(integers: Collection[str]) -> bool:
    return all(one.endswith("00") for one in integers)

"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `(12)`, `$5`, `USD 5`, `7%`."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import listed, shown
from input_fns.sources.source import EDITION
from input_fns.sources.tables import cells

FLOAT32_MAX = float(np.finfo(np.float32).max)
_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"^[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))$"
WITH_POINT = rf"{_PLAIN}|^[+-]?[1-9]\d{{0,2}}(,\d\d)*(,\d{{3}})+(\.\d*)?$"
WITH_COMMA = rf"^[+-]?((\d+(,\d+)?|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d+)?)$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# Only a filter. Unicode classes would make it exact, but slow to compile for every call.
_CANDIDATE = rf"^[^A-Za-z\[{{;]*[0-9０-９][^A-Za-z;]*{_EXPONENT}$|{_PLAIN}"
# The most traded ones. Codes that are also words or common prefixes, such as ALL, are left out.
_CURRENCIES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|HKD|SGD|TWD|KRW|INR|PKR|BDT|LKR|IDR|MYR|THB|VND|PHP|"
    "SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|RUB|UAH|TRY|ILS|AED|SAR|QAR|EGP|NGN|KES|ZAR|BRL|MXN|ARS|"
    r"CLP|COP|usd|eur|gbp|(?:US|AU|CA|NZ|HK|[ACRS])\$|Rs\.?|Rp|kr\.?|zł|Kč"
)
CURRENCY_CODE = rf"^([+(-]?)(?:{_CURRENCIES}) ?| ?(?:{_CURRENCIES})$"
_MAY_NAME_CURRENCY = r"^[+(-]?[A-Za-z][^ 0-9]{1,2} ?[^A-Za-z]+$|^[^A-Za-z]+[A-Za-z][^ 0-9]{1,2}$"
REWRITES = (
    ("−", "-"),
    (r"^([+(-]?)\p{Sc} ?| ?[\p{Sc}%]$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
)
_SPACED = r"^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$"
# More than a number has: two decimal points with a gap between them, or six groups of digits.
_LIST = r"\d\.\d+[ ,]+-?\d+\.\d|^\d+([ ,]\d+){5}"
_USUAL_MISSING = pa.array(["", "NA", "?", "N/A", "n/a", "null", "NULL", "None"])


@dataclasses.dataclass(frozen=True)
class ParsedNumbers:
    values: np.ndarray  # [N] float64, NaN where missing or stray
    stray: np.ndarray  # [N] whether the cell is neither a number nor missing
    doubtful: np.ndarray  # [N] whether it is like 1,234 with nothing to say what the comma means


def read(array: pa.Array, decimal: str | None, edition: int = EDITION) -> ParsedNumbers:
    """A column of any type as numbers."""
    values = read_plain(array, decimal)
    nowhere = np.zeros(len(array), bool)
    if values is not None:
        return ParsedNumbers(values, nowhere, nowhere)
    strings = cells.as_strings(array)
    if strings is None:
        return ParsedNumbers(np.full(len(array), np.nan), cells.mask(array.is_valid()), nowhere)
    distinct, indices = cells.encode(strings)
    found = parse(distinct, decimal, edition)
    return ParsedNumbers(found.values[indices], found.stray[indices], found.doubtful[indices])


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def read_plain(array: pa.Array, decimal: str | None) -> np.ndarray | None:
    """The fast path: a typed column, or one of numbers as a program writes them. Else None."""
    if is_numeric(array.type) or pa.types.is_null(array.type):
        return cells.to_numpy(array.cast(pa.float64(), safe=False))
    if array.type != pa.string():
        return None
    if decimal == ",":
        if pc.any(pc.match_substring(array, ".")).as_py():
            return None
        array = pc.replace_substring(array, ",", ".")
    # A cast is slow for every cell that fails, so the first cells are tried alone.
    first = array[:32]
    if _cast(first) is not None and (values := _cast(array)) is not None:
        return values
    return None if _cast(_blanked(first)) is None else _cast(_blanked(array))


def _blanked(strings: pa.Array) -> pa.Array:
    strings = pc.ascii_trim_whitespace(strings)
    return pc.if_else(pc.is_in(strings, _USUAL_MISSING), pa.scalar(None, pa.string()), strings)


def _cast(strings: pa.Array) -> np.ndarray | None:
    try:
        return cells.to_numpy(strings.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def parse(tidied: pa.Array, decimal: str | None, edition: int = EDITION) -> ParsedNumbers:
    """`decimal` settles only cells such as 1,234 or 1.234, which can be read either way."""
    values = np.full(len(tidied), np.nan)
    doubtful = np.zeros(len(tidied), bool)
    amounts = _without_currency_codes(tidied) if edition > 1 else tidied
    candidate = cells.matches(amounts, _CANDIDATE)
    if edition > 1 and candidate.any():
        candidate &= ~cells.matches(amounts, _LIST)
    if candidate.any():
        values[candidate], doubtful[candidate] = _parse(amounts.filter(candidate), decimal)
    stray = np.isnan(values)
    stray[stray] = ~cells.are_missing(tidied.filter(stray), cells.MISSING_NUMBER)
    return ParsedNumbers(values, stray, doubtful)


def _parse(strings: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    strings = _bare(strings)
    point, comma = cells.matches(strings, WITH_POINT), cells.matches(strings, WITH_COMMA)
    either = cells.matches(strings, _EITHER)
    # A column that shows its own mark overrules the rest of the file.
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    if shows_point != shows_comma:
        decimal = "." if shows_point else ","
    comma &= ~point | (either & (decimal == ","))
    with_point = pc.replace_substring(strings, ",", "")
    if comma.any():
        swapped = pc.replace_substring(pc.replace_substring(strings, ".", ""), ",", ".")
        with_point = pc.if_else(pa.array(comma), swapped, with_point)
    valid = pc.if_else(pa.array(point | comma), with_point, pa.scalar(None, pa.string()))
    doubtful = either & cells.mask(pc.match_substring(strings, ",")) & (decimal is None)
    return cells.to_numpy(valid.cast(pa.float64())), doubtful


def _bare(strings: pa.Array) -> pa.Array:
    """Without currency signs, brackets and spaces between the thousands."""
    dressed = ~cells.matches(strings, r"^-?[\d.,]+$")
    if not dressed.any():
        return strings
    some = pc.utf8_normalize(strings.filter(dressed), "NFKC")
    for pattern, replacement in REWRITES:
        some = pc.replace_substring_regex(some, pattern, replacement)
    joined = pc.replace_substring_regex(some, "[ '’]", "")
    some = pc.if_else(pc.match_substring_regex(some, _SPACED), joined, some)
    return pc.replace_with_mask(strings, pa.array(dressed), some)


def _without_currency_codes(tidied: pa.Array) -> pa.Array:
    named = cells.matches(tidied, _MAY_NAME_CURRENCY)
    return cells.replaced(tidied, named, CURRENCY_CODE, r"\1")


def mixed_currencies(column: str, texts: pa.Array) -> list[str]:
    """A warning, if these amounts name several currencies."""
    named = texts.filter(cells.matches(texts, _MAY_NAME_CURRENCY)).to_pylist()
    found = sorted({code for text in named for code in re.findall(_CURRENCIES, text)})
    advice = "which are read as one; convert them, or give the currency a column of its own"
    return [f"column {shown(column)} has amounts in {listed(found)}, {advice}"] if found[1:] else []


def with_truths(array: pa.Array) -> pa.Array:
    """With 1 for true and 0 for false."""
    if pa.types.is_boolean(array.type):
        return array.cast(pa.int8())
    if array.type != pa.string():
        return array
    words = pc.ascii_lower(pc.ascii_trim_whitespace(array))
    for spellings, digit in ((cells.TRUE, "1"), (cells.FALSE, "0")):
        array = pc.if_else(pc.is_in(words, pa.array(spellings)), digit, array)
    return array


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """The mark that most numbers in the first rows use, if any of them shows it."""
    heads = [array[:500] for array in columns if array.type == pa.string()]
    if not heads:
        return None
    strings = pc.utf8_trim_whitespace(pa.concat_arrays(heads))
    strings = _bare(strings.filter(cells.matches(strings, r"^[^A-Za-z]*\d[.,]\d[^A-Za-z]*$")))
    point, comma = cells.matches(strings, WITH_POINT), cells.matches(strings, WITH_COMMA)
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas else "." if points > commas else ","


def doubt(where: str, column: str, cell: str) -> DataError:
    return DataError(
        f"{where}: {shown(cell)} in column {shown(column)} can be read in two ways; "
        "pass --decimal=, if the comma is a decimal mark, or --decimal=. if it marks thousands"
    )

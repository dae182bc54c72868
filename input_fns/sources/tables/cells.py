"""The cells of a column as strings, spelt the same whichever format they came in."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# In lower case. "none" and a dash can be categories, so they are missing only among numbers.
MISSING_CATEGORY = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "(null)", "#n/a"]
)
MISSING_NUMBER = MISSING_CATEGORY | {
    *("none", "nil", "missing", "-", "--", "–", "—", ".", "..", "-nan", "#na"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
# As spreadsheets write them, in lower case.
TRUE = ("true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro")
FALSE = ("false", "falsch", "faux", "falso", "onwaar")
WHOLE_NUMBER = r"^(-?(?:0|[1-9][0-9]*))\.0+$"
_DECOMPOSED = r"[\pM\x{1160}-\x{11ff}]"  # combining marks, and Hangul by the letter


def to_numpy(array: pa.Array) -> np.ndarray:
    return np.asarray(array.to_numpy(zero_copy_only=False))


def mask(array: pa.Array) -> np.ndarray:
    return to_numpy(array.fill_null(False) if array.null_count else array)


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(strings, pattern))


def replaced(strings: pa.Array, rows: np.ndarray, pattern: str, replacement: str) -> pa.Array:
    """Only in those rows, since replacing is much slower than matching."""
    if not rows.any():
        return strings
    some = pc.replace_substring_regex(strings.filter(rows), pattern, replacement)
    return pc.replace_with_mask(strings, pa.array(rows), some)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_NUMBER


def are_missing(strings: pa.Array, spellings: frozenset[str]) -> np.ndarray:
    return mask(pc.is_in(pc.ascii_lower(strings), pa.array(sorted(spellings))))


def verbatim(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def canonical(cell: str) -> str:
    """What `spelt` makes of one cell."""
    return re.sub(WHOLE_NUMBER, r"\1", verbatim(cell))


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def as_strings(array: pa.Array) -> pa.Array | None:
    """Strings without nulls, or None for values that have no spelling, such as images."""
    try:
        if is_list(array.type):
            inner = array.type.value_type
            if not (_is_textual(inner) or pa.types.is_null(inner)):
                return None
            words = array.cast(pa.list_(pa.string()))
            offsets = np.cumsum([0, *to_numpy(pc.list_value_length(words).fill_null(0))])
            filled = pa.ListArray.from_arrays(
                offsets.astype(np.int32), words.flatten().fill_null("")
            )
            array = pc.binary_join(filled, " ")
        elif pa.types.is_floating(array.type):
            array = _spell_floats(array)
        elif pa.types.is_duration(array.type):
            array = array.cast(pa.int64())
        strings = array.cast(pa.string())
    except pa.ArrowException:
        return None
    return strings.fill_null("") if strings.null_count else strings


def text_at(array: pa.Array, row: int | np.integer) -> str:
    """For a message. Arrow spells it, since Python has no value for some of Arrow's times."""
    strings = as_strings(array.slice(int(row), 1))
    return str(array.type if strings is None else strings[0]).strip()


def _is_textual(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _spell_floats(array: pa.Array) -> pa.Array:
    """Arrow writes large whole numbers with an exponent, and NaN as a word."""
    values = to_numpy(array).astype(np.float64)
    whole = (np.abs(values) < 2**63) & (values == np.floor(values))
    integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
    strings = pc.if_else(pa.array(whole), integers, array.cast(pa.string()))
    return pc.if_else(pa.array(np.isnan(values)), "", strings)


def tidy(strings: pa.Array) -> pa.Array:
    """Without spaces round them or no-break spaces in them, and with accents composed."""
    strings = pc.utf8_trim_whitespace(strings)
    foreign = ~mask(pc.string_is_ascii(strings))
    if not foreign.any():
        return strings
    strings = pc.replace_substring(strings, "\xa0", " ")
    foreign[foreign] = matches(strings.filter(foreign), _DECOMPOSED)
    composed = [unicodedata.normalize("NFC", cell) for cell in strings.filter(foreign).to_pylist()]
    return pc.replace_with_mask(strings, pa.array(foreign), pa.array(composed, pa.string()))


def as_written(texts: Iterable[str]) -> np.ndarray:
    """For running text, of which white space is a part: only line ends and accents are tidied."""
    return np.array([unicodedata.normalize("NFC", t.replace("\r\n", "\n")) for t in texts], object)


def encode(strings: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The tidied distinct cells, and each row's index among them."""
    encoded = pc.dictionary_encode(strings)
    return tidy(encoded.dictionary), to_numpy(encoded.indices)


def spelt(tidied: pa.Array) -> pa.Array:
    """With 1.0 as 1, since one blank makes pandas write a column of integers that way."""
    if not pc.any(pc.ends_with(tidied, "0")).as_py():
        return tidied
    return pc.replace_substring_regex(tidied, WHOLE_NUMBER, r"\1")


def categories(tidied: pa.Array, is_verbatim: bool = False) -> pa.Array:
    """With one spelling for a missing value, for true and for false."""
    lower = pc.ascii_lower(tidied)
    strings = tidied if is_verbatim else spelt(tidied)
    strings = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, strings)
    return pc.if_else(pa.array(are_missing(tidied, MISSING_CATEGORY)), "", strings)

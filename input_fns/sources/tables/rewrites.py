"""How to read one cell, as regular expressions to replace in turn.

Our readers need Arrow, and look at a whole column. An export and its client have neither, so they
follow these rules, which are built from the readers' own patterns. A number, a date or a list comes
out as plain numbers between spaces, with `nan` for a missing one, or else as `DOUBTFUL`.
"""

import re
from collections.abc import Iterable

from input_fns.sources.source import Column
from input_fns.sources.tables import cells, date_forms, number_lists, numbers

Rewrites = tuple[tuple[str, str], ...]  # as RE2 reads them

DOUBTFUL = "?"
DOUBT = "can be read in two ways; write it like 1234.5, 2024-01-31 or [1.5, 2]"

# A rule marks what it has recognised, and later ones go by the mark.
_READ, _COMMA, _POINT, _SLASHED, _DOTTED, _DOUBT = map(chr, range(1, 7))
_TRIM: Rewrites = ((r"[\s\p{Z}]+", " "), ("^ | $", ""))
_UNLESS_READ: Rewrites = ((f"^(?:[^{_READ}{_DOUBT}].*)?$", "nan"), (f"^{_DOUBT}.*", DOUBTFUL))


def _any_of(words: Iterable[str]) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(words)))})"


def of_numbers(column: Column, decimal: str | None) -> Rewrites:
    """A word is a missing number. Where training had only 0 and 1, true and false are those."""
    truths = [(f"^{_any_of(cells.TRUE)}$", "1"), (f"^{_any_of(cells.FALSE)}$", "0")]
    marks = [(numbers.WITH_POINT, _READ + r"\0"), (numbers.WITH_COMMA, _COMMA + r"\0")]
    return (
        *_TRIM,
        *(truths if column.categories else ()),
        (numbers.CURRENCY_CODE, r"\1"),
        *numbers.REWRITES,
        (r"[ '’](\d{3})\b", r"\1"),
        *([] if decimal else [(r"^[+-]?[1-9]\d{0,2},\d{3}$", _DOUBT)]),
        *(reversed(marks) if decimal == "," else marks),
        (rf"^({_READ}[^.]*)\.|^{_COMMA}([^,]*),", rf"{_READ}\1\2{_POINT}"),
        (_COMMA, _READ),
        *_UNLESS_READ,
        (f"[.,{_READ}]", ""),
        (rf"{_POINT}(\d{{0,20}})\d*", r".\1"),  # TensorFlow refuses a very long number
    )


def of_dates(order: str | None, edition: int) -> Rewrites:
    """Gives the year, month, day and hour, and then 0 for a.m., 12 for p.m., or nan."""
    forms = date_forms.FORMS if edition > 1 else date_forms.FORMS_OF_EDITION_1
    either, past_12 = f"[{_SLASHED}{_DOTTED}]", r"1[3-9]|[2-9]\d"
    day_first, month_first = _READ + r"\3 \2 \1", _READ + r"\3 \1 \2"
    usual = {"dmy": day_first, "mdy": month_first}.get(str(order))
    year_first = (rf"^{either}(\d\d \d+ \d\d )", _READ + r"\1")
    alike = "|".join(f"0?{month} 0?{month}" for month in range(1, 13))
    names = {n: [k for k, month in date_forms.MONTHS.items() if month == n] for n in range(1, 13)}
    return (
        *_TRIM,
        *map(_as_fields, forms),
        *([year_first] if order == "ymd" else ()),
        (rf"^{either}({past_12}) (\d+) (\d+)", day_first),
        (rf"^{either}(\d+) ({past_12}) (\d+)", month_first),
        (rf"^{_SLASHED}((?:{alike}) )", _DOTTED + r"\1"),
        (rf"^{either if usual else _DOTTED}(\d+) (\d+) (\d+)", usual or day_first),
        (f"^{_SLASHED}", _DOUBT),
        *((rf"^({_READ}\d+) {_any_of(words)} ", rf"\1 {n} ") for n, words in names.items()),
        (rf"^{_READ}\d+ \D.*", ""),  # no month has that name
        (rf"^{_READ}([0-4]\d) ", _READ + r"20\1 "),
        (rf"^{_READ}(\d\d) ", _READ + r"19\1 "),
        ("  $", " 0 "),
        (" [Aa]$", " 0"),
        (" [Pp]$", " 12"),
        (" $", " nan"),
        *_UNLESS_READ,
        (_READ, ""),
    )


def _as_fields(form: str) -> tuple[str, str]:
    group = {name: f"\\{number}" for name, number in re.compile(form).groupindex.items()}
    if "first" in group:
        mark = _DOTTED if form == date_forms.DOTTED else _SLASHED
        date = [mark + group["first"], group["second"], group["year"]]
    else:
        date = [_READ + group["year"], group.get("month") or group["name"], group.get("day", "nan")]
    return form, " ".join([*date, group.get("hour", ""), group.get("half", "")])


def of_lists(decimal: str | None) -> Rewrites:
    """Of numbers, or of steps. All their values come out in order, and none from a missing list."""
    with_commas = (f"^[^.]*(?:{number_lists.COMMA_INSIDE})[^.]*$", _DOUBT)
    return (
        *_TRIM,
        (f"^{_any_of(cells.MISSING_NUMBER)}$", ""),
        *number_lists.WRAPPERS,
        *([] if decimal == "." else [with_commas]),
        *[(number_lists.EMPTY_ITEM, r"\1nan\2")] * 2,
        (r"[\[\](){},;|]", " "),
        (r"(?i)\b(?:na|null|none)\b|\?", "nan"),
        (r"(?i)\btrue\b", "1"),
        (r"(?i)\bfalse\b", "0"),
        (_DOUBT, DOUBTFUL),
    )


def of_texts(column: Column) -> Rewrites:
    if column.is_verbatim:
        return (("\r\n", "\n"),)
    return (*of_words(column), (r"^[\s\p{Z}]+|[\s\p{Z}]+$", ""), ("\xa0", " "))


def of_categories(column: Column) -> Rewrites:
    return (
        *of_words(column),
        ("\x00", " "),
        *_TRIM,
        (f"^{_any_of(cells.MISSING_CATEGORY)}$", ""),
        *([] if column.is_verbatim else [(cells.WHOLE_NUMBER, r"\1")]),
        *((f"(?i)^{truth}$", truth) for truth in ("true", "false")),
    )


def of_words(column: Column) -> Rewrites:
    """Of a text or a category. A list of tokens becomes those, between spaces."""
    if not column.holds_lists:
        return ()
    lists = r"""\[([^\[\]]*)\]|\{([^{}]*)\}|[\[(](['"].*['"]),?[\])]"""
    items = r"""(?:'([^']*)'|"([^"]*)"|([^,]+))[\s,]*"""
    return (
        *_TRIM,
        ("^(.)", _READ + r"\1"),
        (f"^{_READ}(?:{lists})$", r"\1\2\3"),  # what keeps the mark is no list, and stays whole
        (f"^{_READ}(.*)|{items}", r"\1\2\3\4 "),
        *_TRIM,
    )

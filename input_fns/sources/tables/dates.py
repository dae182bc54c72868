"""Dates, as the numbers that a model can learn from."""

import dataclasses
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.sources.names import shown, type_flag
from input_fns.sources.source import EDITION
from input_fns.sources.tables import cells, date_forms

PARTS = ("year", "month", "day", "weekday", "hour")  # Monday is weekday 0
ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}  # and what comes first in each
_FIRST_SHORT_YEAR = 1950
_ZERO = r"^0000-00-00"  # MySQL's missing date


@dataclasses.dataclass(frozen=True)
class ParsedDates:
    parts: np.ndarray  # [N, len(PARTS)], NaN where the cell is no date, or names only a month
    order: str | None  # one of ORDERS, if a cell such as 31/01/2024 shows it
    doubtful: np.ndarray  # [N] whether the cell is like 01/02/2024, and the order is not known
    is_short: np.ndarray  # [N] whether its year has two digits
    is_mixed: bool  # whether some cells have the day first, and others the month

    @property
    def depth(self) -> int:
        """How many of PARTS the cells have."""
        has_days, has_times = (self.parts[:, 2] > 0).any(), (self.parts[:, -1] > 0).any()
        return 5 if has_times else 4 if has_days else 2


def doubt(column: str, cell: str) -> str:
    orders = list(ORDERS)[: 3 if date_forms.ALL_SHORT.match(cell) else 2]
    firsts = " or ".join(f"the {ORDERS[order]}" for order in orders)
    flags = " or ".join(type_flag(column, f"date_{order}") for order in orders)
    return f"{shown(cell)} may have {firsts} first; pass {flags}"


def may_hold_dates(tidied: pa.Array) -> bool:
    starts = pc.utf8_slice_codeunits(tidied[:20], 0, 80).to_pylist()
    return any(re.match(date_forms.ANY, start) for start in starts)


def are_missing(tidied: pa.Array) -> np.ndarray:
    return cells.are_missing(tidied, cells.MISSING_NUMBER) | cells.matches(tidied, _ZERO)


def parse(tidied: pa.Array, order: str | None = None, edition: int = EDITION) -> ParsedDates:
    """Cells that show their order overrule `order`."""
    fields = np.full((4, len(tidied)), np.nan)  # year, month, day, hour
    doubtful, is_short = np.zeros((2, len(tidied)), bool)
    shown_order, is_mixed, left = None, False, np.arange(len(tidied))
    for form in date_forms.FORMS if edition > 1 else date_forms.FORMS_OF_EDITION_1:
        if not len(left):
            break
        found = pc.extract_regex(tidied.take(left), form)
        hit = cells.mask(found.is_valid())
        if not hit.any():
            continue
        found, rows, left = found.filter(hit), left[hit], left[~hit]
        year, month, day, hour = (_number(found, name) for name in ("year", "month", "day", "hour"))
        is_short[rows] = short = _has_two_digits(found, "year")
        if _has(found, "first"):
            (year, month, day), seen, doubtful[rows] = _in_order(found, order, form)
            shown_order, order = seen or shown_order, seen or order
            is_mixed |= bool((month > 12).any() and (day > 12).any())
        year = np.where(short, _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100, year)
        if _has(found, "half"):
            half = cells.to_numpy(pc.ascii_lower(found.field("half")))
            hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        fields[:, rows] = year, month, day, np.nan_to_num(hour)
    return ParsedDates(_parts(*fields), shown_order, doubtful, is_short, is_mixed)


def _in_order(
    found: pa.Array, order: str | None, form: str
) -> tuple[np.ndarray, str | None, np.ndarray]:
    """Of cells such as 1/2/24: [year, month, day], the order that they show, and the doubtful."""
    first, second, last = (_number(found, name) for name in ("first", "second", "year"))
    all_short = _has_two_digits(found, "first") & _has_two_digits(found, "year")
    shown_order = None
    may_end_in_day = all_short & (second >= 1) & (last >= 1) & (last <= 31)
    if order is None and may_end_in_day.mean() > 0.9 and (second <= 12).all():
        if ((first > 31) | (first == 0)).mean() > 0.1:
            shown_order = order = "ymd"
        # Days vary more than years do, unless every date is the first of a month.
        elif len(np.unique(first)) <= len(np.unique(last)) or (last == 1).all():
            return np.stack([last, second, first]), None, all_short
    if order == "ymd" and all_short.mean() > 0.5 and (second > 12).mean() < 0.1:
        return np.where(all_short, [first, second, last], np.nan), shown_order, ~all_short

    day_first, month_first = (first > 12).sum(), (second > 12).sum()
    if day_first != month_first:
        shown_order = order = "dmy" if day_first > month_first else "mdy"
    if form == date_forms.DOTTED and order != "mdy":
        # The day is first by custom, which says nothing of another file's dates with slashes.
        shown_order = shown_order if all_short.any() else None
        return np.stack([last, second, first]), shown_order, np.zeros(len(found), bool)
    month, day = (first, second) if order == "mdy" else (second, first)
    return np.stack([last, month, day]), shown_order, (day != month) & (order not in ("dmy", "mdy"))


def _has(found: pa.Array, name: str) -> bool:
    return bool(found.type.get_field_index(name) >= 0)


def _has_two_digits(found: pa.Array, name: str) -> np.ndarray:
    return cells.to_numpy(pc.binary_length(found.field(name))) == 2


def _number(found: pa.Array, name: str) -> np.ndarray:
    """NaN where the cell lacks that field."""
    if name == "month" and _has(found, "name"):
        names = pc.dictionary_encode(pc.utf8_lower(found.field("name")))
        months = [date_forms.MONTHS.get(one, np.nan) for one in names.dictionary.to_pylist()]
        return np.array(months, float)[cells.to_numpy(names.indices)]
    if not _has(found, name):
        return np.full(len(found), np.nan)
    strings = found.field(name)
    strings = pc.if_else(pc.equal(strings, ""), pa.scalar(None, pa.string()), strings)
    return cells.to_numpy(strings.cast(pa.float64()))


def _parts(year: np.ndarray, month: np.ndarray, day: np.ndarray, hour: np.ndarray) -> np.ndarray:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.nan_to_num(day - 1).astype(np.int64)
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    weekday = (days.astype(np.int64) + 3) % 7  # 1 January 1970 was a Thursday
    weekday = np.where(np.isnan(day), np.nan, weekday)
    return np.where(valid[:, None], np.stack([year, month, day, weekday, hour], axis=1), np.nan)

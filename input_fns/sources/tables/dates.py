"""Dates, as the numbers that a model can learn from."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.sources.names import shown, type_flag
from input_fns.sources.tables import cells

PARTS = ("year", "month", "day", "weekday", "hour")  # Monday is weekday 0
_TIME = r"(?:[T ,]+(?P<hour>\d\d?):\d\d[\d:.,]* ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|[+-][\d:]+)?)?$"
_YEAR, _DAY, _MONTH = r"(?P<year>[12]\d{3})", r"(?P<day>\d\d?)", r"(?P<month>\d\d?)"
_NAME = r"(?P<month>[A-Za-z]{3})[a-z]*\.?"
_SLASHED = rf"^{_DAY}[/-]{_MONTH}[/-]{_YEAR}{_TIME}"
_PATTERNS = (
    rf"^{_YEAR}[/.-]{_MONTH}[/.-]{_DAY}{_TIME}",
    _SLASHED,
    rf"^{_DAY}\.{_MONTH}\.{_YEAR}{_TIME}",
    rf"^{_DAY}[ -]{_NAME}[ -]{_YEAR}{_TIME}",
    rf"^{_NAME} {_DAY},? {_YEAR}{_TIME}",
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


@dataclasses.dataclass(frozen=True)
class ParsedDates:
    parts: np.ndarray  # [N, len(PARTS)], NaN where the cell is not a date
    order: str | None  # "dmy" or "mdy", if a cell such as 31/01/2024 shows it
    doubtful: np.ndarray  # [N] whether the cell is like 01/02/2024, and the order is not known


def doubt(column: str, cell: object) -> str:
    flags = f"{type_flag(column, 'date_dmy')} or {type_flag(column, 'date_mdy')}"
    return f"{shown(cell)} may have the day or the month first; pass {flags}"


def may_hold_dates(tidied: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(tidied[:20], r"^.{0,14}[12]\d{3}")).as_py())


def parse(tidied: pa.Array, order: str | None = None) -> ParsedDates:
    fields = np.full((4, len(tidied)), np.nan)  # year, month, day, hour
    shown_order, doubtful = None, np.zeros(len(tidied), bool)
    for pattern in _PATTERNS:
        found = pc.extract_regex(tidied, pattern)
        hit = cells.mask(found.is_valid())
        if not hit.any():
            continue
        found = found.filter(hit)
        year, month, day, hour = (_number(found, name) for name in ("year", "month", "day", "hour"))
        half = cells.to_numpy(pc.ascii_lower(found.field("half")))
        hour = np.where(half == "", np.nan_to_num(hour), hour % 12 + 12 * (half == "pm"))
        if pattern is _SLASHED:
            day_first, month_first = (day > 12).sum(), (month > 12).sum()
            if day_first != month_first:
                shown_order = order = "dmy" if day_first > month_first else "mdy"
            if order == "mdy":
                day, month = month, day
            doubtful[hit] = (day != month) & (order is None)
        fields[:, hit] = year, month, day, hour
        if hit.all():
            break
    return ParsedDates(_parts(*fields), shown_order, doubtful)


def _number(found: pa.Array, name: str) -> np.ndarray:
    strings = found.field(name)
    if strings[0].as_py().isalpha():
        return cells.to_numpy(pc.index_in(pc.ascii_lower(strings), pa.array(_MONTHS))) + 1.0
    strings = pc.if_else(pc.equal(strings, ""), pa.scalar(None, pa.string()), strings)
    return cells.to_numpy(strings.cast(pa.float64()))


def _parts(year: np.ndarray, month: np.ndarray, day: np.ndarray, hour: np.ndarray) -> np.ndarray:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.nan_to_num(day - 1).astype(np.int64)
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    weekday = (days.astype(np.int64) + 3) % 7  # 1 January 1970 was a Thursday
    return np.where(valid[:, None], np.stack([year, month, day, weekday, hour], axis=1), np.nan)

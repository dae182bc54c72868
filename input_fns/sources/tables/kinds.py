"""The kind of a column, from its profile."""

import dataclasses
import re
from collections.abc import Mapping

from input_fns.sources.source import ColumnSpec
from input_fns.sources.tables.profile import TOO_LARGE, Profile, read_as_missing

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key)|id[\W_].*|index|idx|row_?(number|num|no)?"
    r"|unnamed\W*_?\d+|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_FEWEST_ROWS_FOR_AN_ID = 20


@dataclasses.dataclass
class Candidates:
    """The surveyed columns, less the label, the id and the ignored ones."""

    source: str
    rows: int
    profiles: Mapping[str, Profile]
    declared: Mapping[str, str]
    warnings: list[str]
    wanted: ColumnSpec

    def kind(self, name: str) -> str:
        return self.declared.get(name) or infer(self.profiles[name])

    def warn_of_large_numbers(self, profile: Profile) -> None:
        if profile.too_large.count:
            self.warnings.append(read_as_missing(profile.name, profile.too_large, TOO_LARGE))


def infer(column: Profile) -> str:
    """number, category, text, sequence, date, empty or unreadable."""
    if column.unreadable:
        return "unreadable"
    if column.lists:
        return "sequence"
    words = column.words.count
    if not column.categories:
        return "empty"
    if column.dates > 0.9 * (words + column.numbers):
        return "date"
    if column.numbers > words:
        if column.codes.count and column.whole:
            return "category"
        # A few words among numbers are slips; many, beside few numbers, are levels such as "3+".
        share = words / (words + column.numbers)
        if words <= 2 or share <= 0.01 or (share <= 0.2 and column.distinct_numbers.found > 20):
            return "number"
        return "category"
    return "text" if column.mean_words >= 3 and column.distinct_share > 0.5 else "category"


def is_id(column: Profile) -> bool:
    """Whether a column only tells rows apart."""
    count = column.categories
    if column.lists or (infer(column) == "number" and not column.whole):
        return False
    if _ID_NAME.fullmatch(column.name):
        return count > 2 and column.distinct_share > 0.9
    if count < _FEWEST_ROWS_FOR_AN_ID or column.distinct_share < 0.99:
        return False
    if infer(column) == "number":
        return bool(column.high - column.low < 1.05 * count)
    return infer(column) == "category"

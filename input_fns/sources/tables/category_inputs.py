"""A table's columns of categories, with what it takes to recognise them in a later file."""

import dataclasses

import pyarrow.compute as pc

from input_fns.sources.names import listed, shown, type_flag
from input_fns.sources.source import Column
from input_fns.sources.tables import cells, codes, kinds
from input_fns.sources.tables.profile import ColumnProfile

MOST_LISTED = 2_000  # the most categories of one column that a layout lists
_LISTED_BYTES = 256 << 10  # of all its columns


class CategoryInputs:
    def __init__(self, rows: int, warnings: list[str]) -> None:
        self._rows, self._warnings, self._room = rows, warnings, _LISTED_BYTES

    def column(self, profile: ColumnProfile, kind: str, *, is_declared: bool) -> Column:
        """`kind` may also be one that a user's feature adds."""
        name, spellings, missing = profile.name, profile.spellings, self._rows - profile.categories
        if kind != "category":
            return Column(name, kind, missing, profile.distinct)
        if not is_declared and (doubt := _doubt(profile)):
            self._warnings.append(doubt)
        twins = codes.twins(spellings.files(), is_declared=is_declared) if profile.numbers else []
        if twins:
            self._warnings.append(
                f"column {shown(name)} has {listed(twins)}, which are read as different "
                "categories; if they mean the same, write them alike"
            )
        found = pc.unique(cells.categories(spellings.values, is_verbatim=bool(twins)))
        found = found.filter(pc.not_equal(found, ""))
        distinct, holds_lists = None if spellings.capped else len(found), bool(profile.holds_tokens)
        column = Column(
            name, kind, missing, distinct, is_verbatim=bool(twins), holds_lists=holds_lists
        )
        if not spellings.capped and len(found) <= MOST_LISTED and found.nbytes <= self._room:
            self._room -= found.nbytes
            known = sorted(found.to_pylist() + [""] * bool(missing))
            return dataclasses.replace(column, categories=tuple(known))
        widths = pc.unique(pc.binary_length(found)).to_pylist()
        is_padded = profile.codes.count and len(widths) == 1
        return dataclasses.replace(column, code_width=widths[0] if is_padded else None)


def _doubt(profile: ColumnProfile) -> str | None:
    """Why a column that may hold numbers or dates is read as categories."""
    name, words = profile.name, profile.words
    read = f"column {shown(name)} is read as categories"
    if (share := kinds.date_share(profile)) > 0.5:
        return (
            f"{read}, since only {share:.0%} of its cells are dates in one order; "
            f"{type_flag(name, 'date')} reads the others as missing"
        )
    if words.count and profile.numbers >= words.count:
        return (
            f"{words.where}: {shown(words.cell)} is not a number, so {read}; "
            f"{type_flag(name, 'number')} reads such cells as missing"
        )
    if profile.has_units and (profile.distinct is None or profile.distinct > 20):
        return (
            f"{read}, since cells such as {shown(words.cell)} have units; remove those to have it "
            "read as numbers"
        )
    if not words.count and (why := profile.code_evidence):
        return f"{read}, since {why}; {type_flag(name, 'number')} reads it as numbers"
    return None

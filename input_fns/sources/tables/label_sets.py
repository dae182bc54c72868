"""Cells that hold a set of labels: a list, the text of a list, or labels joined by a separator."""

from collections.abc import Callable, Collection, Mapping

from input_fns.sources.source import LabelColumn
from input_fns.sources.tables import cells, list_texts

Cell = str | tuple[str, ...]  # a text, or the items of a list
Spell = Callable[[str], str]

_MARKS = (",", ";", "|", "\n")
_YES, _NO = ("1", "true"), ("0", "false")


def items_of(cell: Cell, spell: Spell = cells.canonical) -> tuple[str, ...] | None:
    """None if the cell is no list, nor the text of one."""
    items = cell if isinstance(cell, tuple) else list_texts.items(cell)
    return None if items is None else tuple(map(spell, items))


def parts_of(cell: Cell, separator: str | None, spell: Spell = cells.canonical) -> tuple[str, ...]:
    """A blank cell, or one such as NA, has none."""
    if (items := items_of(cell, spell)) is not None:
        return items
    is_missing = str(cell).lower() in cells.MISSING_CATEGORY
    return () if is_missing else _split(str(cell), separator, spell)


def speller(is_verbatim: bool) -> Spell:
    return cells.verbatim if is_verbatim else cells.canonical


def labels_in(cell: Cell, column: LabelColumn, renamed: Mapping[str, str]) -> tuple[str, ...]:
    """Each label once."""
    items = parts_of(cell, column.separator, speller(column.is_verbatim))
    if column.is_multi_hot:
        items = tuple(str(place) for place, item in enumerate(items) if item.lower() in _YES)
    return tuple(dict.fromkeys(filter(None, (renamed.get(item, item) for item in items))))


def _split(text: str, separator: str | None, spell: Spell = cells.canonical) -> tuple[str, ...]:
    parts = text.split(separator) if separator else [text]
    return tuple(filter(None, map(spell, parts)))


def are_marks(lists: Collection[tuple[str, ...]]) -> bool:
    """Whether the lists say yes or no for each label, and so name none."""
    is_binary = all(item.lower() in (*_YES, *_NO, "-1", "") for items in lists for item in items)
    lengths = {len(items) for items in lists if items}
    return is_binary and (lengths == {2} or max(lengths, default=0) > 2)


def is_whole(items: tuple[str, ...], size: int) -> bool:
    """Whether a list of marks has a yes or a no for every label, or is blank."""
    return len(items) in (0, size) and all(item.lower() in _YES + _NO for item in items)


def likely_separator(texts: Collection[str]) -> str | None:
    """What joins labels in these different cells, if they seem to be made of a few parts."""
    for mark in (*_MARKS, " "):
        split = (_split(text, mark) for text in texts if mark in text)
        joined = [parts for parts in split if len(parts) > 1]
        if not joined or any(len(set(parts)) < len(parts) for parts in joined):
            continue
        distinct = {part for text in texts for part in _split(text, mark)}
        if mark == " ":  # the names of classes often share a word, so this needs more evidence
            if 1.5 * len(distinct) <= len(texts):
                return mark
        elif len(distinct) < len(texts) or any(set(parts) <= set(texts) for parts in joined):
            return mark
    return None


def separator_for(texts: Collection[str]) -> str:
    """For cells that are known to hold sets."""
    usual = max(_MARKS, key=lambda mark: sum(mark in text for text in texts))
    return usual if any(usual in text for text in texts) else likely_separator(texts) or usual

"""A later file's categories, as training spelt them before a spreadsheet or pandas saved them."""

import collections
import functools
import re
import unicodedata
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from input_fns.sources.source import Column
from input_fns.sources.tables import cells
from input_fns.sources.tables.cells import FALSE, TRUE
from input_fns.sources.tables.codes import ungrouped

_TRUTHS = {
    **dict.fromkeys([*TRUE, "1", "yes", "y", "t"], "true"),
    **dict.fromkeys([*FALSE, "0", "no", "n", "f"], "false"),
}
_AS_TEXT = re.compile(r"""="(.*)"|'([0-9]+)""")  # how people keep a spreadsheet off a code
_NUMBER = re.compile(r"\+?0*([0-9]+)(?:[.,]([0-9]{1,2})|\.([0-9]+))?")


class Respelling:
    """Gives the one known category that a new spelling can mean, or else that spelling."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = set(known)
        self._is_boolean = {_TRUTHS.get(one.lower()) for one in known if one} == {"true", "false"}
        meanings = collections.defaultdict(set)
        for one in known:
            key = self._key(one)
            meanings[key].add(one)
            # Saving turns 3.10 into 3.1. It never does the reverse, so 3.10 may be a new code.
            if "." in key and _NUMBER.fullmatch(key):
                meanings[key.rstrip("0").removesuffix(".")].add(one)
            if key == "none":  # which pandas reads as missing
                meanings[""].add(one)
        self._meanings = {key: found.pop() for key, found in meanings.items() if len(found) == 1}

    def __call__(self, cell: str) -> str:
        return cell if cell in self._known else self._meanings.get(self._key(cell), cell)

    def _key(self, cell: str) -> str:
        key = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
        if guarded := _AS_TEXT.fullmatch(key):
            key = guarded[1] or guarded[2] or ""
        if number := _NUMBER.fullmatch(ungrouped(key)):
            key = ".".join(filter(None, number.groups()))
        return _TRUTHS.get(key, key) if self._is_boolean else key


respelling_of = functools.lru_cache(256)(Respelling)  # a server asks for the same at each request


def as_trained(categories: pa.Array, column: Column) -> pa.Array:
    """Of a column's different cells."""
    if column.code_width:
        is_short = cells.matches(categories, r"^[0-9]+$")
        return pc.if_else(is_short, pc.ascii_lpad(categories, column.code_width, "0"), categories)
    given = categories.to_pylist() if column.categories else []
    if set(given).issubset(column.categories):
        return categories
    return pa.array(list(map(respelling_of(column.categories), given)), pa.string())

"""What the reader of every layout yields."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from input_fns.errors import DataError
from input_fns.sources.names import counted
from input_fns.sources.stream import Warn

MOST_TOKENS = 10_000
TOO_LONG = f"has more than the limit of {MOST_TOKENS:,} tokens in one sentence"


@dataclasses.dataclass(frozen=True)
class Sentence:
    file: str
    place: str  # such as "line 7"
    format: str  # "conll" for any token in each row, "conllu", "lists", "offsets" or "text"
    columns: Mapping[str, list[str]]  # in the file's order, with a value for each token
    facts: Mapping[str, str] = dataclasses.field(default_factory=dict)  # such as its id
    header: tuple[str, ...] = ()  # all of the file's columns, if there are more than those above
    # The columns that look like the tokens and the tags, for when their names do not say.
    likely_tokens: str | None = None
    likely_tags: str | None = None

    @property
    def numbered(self) -> tuple[str, ...]:
        """The columns, as flags and messages count them."""
        return self.header or tuple(self.columns)

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.file}, {self.place}: {cause}")


class Flaws:
    """What a pass over the data has put up with: the first case of each kind, and their number."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[str, int]] = {}

    def add(self, kind: str, message: str) -> None:
        first, later = self._found.get(kind, (message, -1))
        self._found[kind] = first, later + 1

    def report(self, warn: Warn) -> None:
        for first, later in self._found.values():
            warn(f"{first} (and {counted(later, 'later case')})" if later else first)


def from_row(row: Mapping[str, Any], file: str, place: str) -> Sentence:
    """From a row that holds a list of tokens, and lists of as many tags."""
    columns = {name: list(map(as_text, value)) for name, value in row.items() if is_flat(value)}
    facts = {name: as_text(value) for name, value in row.items() if not isinstance(value, list)}
    return Sentence(file, place, "lists", columns, facts)


def is_flat(value: Any) -> bool:
    return isinstance(value, list) and {list, tuple, dict}.isdisjoint(map(type, value))


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # JSON and Python allow half of a surrogate pair, and UTF-8 does not.
    return "" if value is None else str(value).encode(errors="replace").decode()

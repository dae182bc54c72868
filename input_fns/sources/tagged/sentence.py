"""What the reader of every format yields, and how rows of lists, as in JSON, become that."""

import contextlib
import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from input_fns.errors import DataError
from input_fns.sources.tables.chunk import Chunk

MOST_TOKENS = 10_000
TOO_LONG = f"has more than the limit of {MOST_TOKENS:,} tokens in one sentence"


@dataclasses.dataclass(frozen=True)
class Sentence:
    file: str
    place: str  # such as "line 7"
    format: str
    columns: Mapping[str, list[str]]  # in the file's order, with a value for each token
    facts: Mapping[str, str] = dataclasses.field(default_factory=dict)  # such as its id

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.file}, {self.place}: {cause}")


def from_chunks(chunks: Iterable[Chunk]) -> Iterator[Sentence]:
    for chunk in chunks:
        columns = {
            name: list(map(_parsed, values.to_pylist())) for name, values in chunk.columns.items()
        }
        for index, place in enumerate(chunk.places):
            row = {name: values[index] for name, values in columns.items()}
            yield from_row(row, chunk.file, f"{chunk.unit} {place}")


def from_row(row: Mapping[str, Any], file: str, place: str) -> Sentence:
    """From a row that holds a list of tokens, and lists of as many tags."""
    columns, facts = {}, {}
    for name, value in row.items():
        if not isinstance(value, list):
            facts[name] = _text(value)
        elif not any(isinstance(one, list | dict) for one in value):
            columns[name] = [_text(one) for one in value]
    return Sentence(file, place, "lists", columns, facts)


def _parsed(value: Any) -> Any:
    """The table reader writes a column out as JSON if one of its lists mixes types."""
    if isinstance(value, str) and value.startswith("["):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # JSON and Python allow half of a surrogate pair, and UTF-8 does not.
    return "" if value is None else str(value).encode(errors="replace").decode()

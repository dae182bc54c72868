"""Rows of JSON or Parquet that hold a list of tokens, and lists of as many tags."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tagged.sentence import Sentence


def read(chunks: Iterable[Chunk]) -> Iterator[Sentence]:
    for chunk in chunks:
        columns = {
            name: list(map(_parsed, values.to_pylist())) for name, values in chunk.columns.items()
        }
        for index, place in enumerate(chunk.places):
            row = {name: values[index] for name, values in columns.items()}
            yield as_sentence(row, chunk.file, f"{chunk.unit} {place}")


def as_sentence(row: Mapping[str, Any], file: str, place: str) -> Sentence:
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

"""Python's lists of tokens as `Rows`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from input_fns.errors import DataError
from input_fns.sources.source import Layout, ReaderOptions, Rows
from input_fns.sources.tables.names import shown
from input_fns.sources.tagged import lists
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import Tagged

_SOURCE = "predict"


def read(
    rows: Iterable[tuple[int, Any]], layout: Layout, columns: Mapping[str, str]
) -> Iterator[Rows]:
    """A row is a list of tokens, a string with spaces between them, or a dict of columns."""

    def sentences(*_: Any) -> Iterator[Sentence]:
        words = others = 0
        for index, row in rows:
            is_word = isinstance(row, str) and len(row.split()) == 1
            words, others = words + is_word, others + (not is_word)
            named = _named(row, index)
            named = {columns.get(name, name): value for name, value in named.items()}
            yield lists.as_sentence(named, _SOURCE, f"row {index}")
        if words > 1 and not others:
            raise DataError(
                "predict takes a list of sentences, and got single words; for one sentence, write "
                "predict([tokens])"
            )

    source = Tagged(_SOURCE, _SOURCE, sentences, str, ReaderOptions())
    return source.read(layout, labelled=False)


def _named(row: Any, index: int) -> dict[str, Any]:
    if isinstance(row, dict):
        return row
    tokens = row.split() if isinstance(row, str) else [] if row is None else row
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise DataError(
            f"{_SOURCE}, row {index}: is {shown(row)}, but must be a list of strings, or a dict "
            "with 'tokens'"
        )
    return {"tokens": tokens}

"""Tells tagged text from other data, so that a model can be chosen for it."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, NameIndex
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import dialect
from input_fns.sources.tables.chunk import Chunk, ReadRequest
from input_fns.sources.tagged import (
    conll_dialect,
    conllu,
    readers,
    roles,
    rows,
    schemes,
    token_rows,
)
from input_fns.sources.tagged.row_form import FirstRows

_HEAD_LINES = 1000


def has_tagged_lines(request: ReadRequest) -> bool:
    """Whether a delimited file has a tagged token on each line, or a tagged sentence."""
    if request.suffix in (".conll", ".conllu", ".iob", ".bio"):
        return True
    if len(request.options.delimiter or "") > 1 and request.options.delimiter not in ("tab", "\\t"):
        return False
    if table := readers.with_sentence_rows(request):
        return _are_tagged(table, readers.table_rows(table))
    lines = [
        line for _, line in itertools.islice(conll_dialect.numbered_lines(request), _HEAD_LINES)
    ]
    filled = list(filter(conll_dialect.is_filled, lines))
    style, even = conll_dialect.sample(request, filled)
    expected = sum(not line.startswith(("#", "-DOCSTART-")) for line in filled)
    if style.width < 2 or len(even) < max(2, 0.9 * expected - 1):
        return False
    names = NameIndex(even[0])
    if names.find(*LABEL_NAMES) and not names.find(*roles.TOKEN_NAMES):
        return False  # the header of a table
    if conll_dialect.names_columns(even[0]) and token_rows.sentence_columns(even[0]):
        head = [rows.Row("", dict(zip(even[0], cells, strict=True))) for cells in even[1:]]
        return _has_tokens_with_tags(request, head)
    sentences = sum(one for one, _ in itertools.groupby(lines, conll_dialect.is_filled))
    columns = list(zip(*even, strict=True))
    is_numbered = any(token_rows.comes_in_runs(cells, sentences) for cells in columns[:-2])
    is_numbered = is_numbered or (sentences == 1 and token_rows.numbers_tokens(columns[0][1:]))
    if style.span_column is not None and is_numbered:
        return _has_types(columns[style.span_column])
    if style.span_column is not None or (style.delimiter == "\t" and conllu.is_conllu(filled)):
        return sentences > 1 and len(even) > 1.2 * sentences and _are_words(columns[0])
    # Tags that mark no spans look like any labels, and a table may have a few blank lines.
    is_numeric = 2 * sum(map(dialect.is_number, columns[-2])) > len(even)
    has_sentences = sentences > 2 and 2 < len(even) / sentences < 60
    has_tags = 2 * len(set(columns[-1])) < len(even) and all(map(_are_words, columns))
    return has_sentences and has_tags and not is_numeric and request.suffix != ".csv"


def has_tagged_rows(chunk: Chunk, options: ReaderOptions) -> bool:
    """Whether a table has a tagged sentence in each row, or a tagged token."""
    request = rows.in_memory(chunk.file, options, None, True, lambda _: None)
    return len(chunk.columns) <= rows.MOST_COLUMNS and _are_tagged(request, rows.of_chunks([chunk]))


def _are_tagged(request: ReadRequest, every: Iterable[rows.Row]) -> bool:
    options = request.options
    if options.task or options.label_columns or options.pair_column or options.label_separator:
        return False
    with contextlib.suppress(DataError):  # which the reader that is chosen will name
        head = list(itertools.islice(every, rows.HEAD_ROWS))
        if rows.tokens_of_rows(request, head):
            return _has_tokens_with_tags(request, head)
        first = FirstRows([row.cells for row in head], request)
        return first.is_surely_tagged(first.form())
    return False


def _has_tokens_with_tags(request: ReadRequest, head: Sequence[rows.Row]) -> bool:
    """Words with a label each, as in a lexicon, stand in no sentences."""
    columns = rows.as_columns(head)
    if not rows.tokens_of_rows(request, head):
        return False
    if any(map(_has_types, columns.values())):
        return rows.are_grouped(head) or any(
            token_rows.comes_in_runs(one) or token_rows.numbers_tokens(one)
            for one in columns.values()
        )
    keys = [columns[name] for name in token_rows.sentence_columns(columns)]
    is_numbered = any(len(set(one)) < len(one) and max(map(len, one)) < 40 for one in keys)
    tags = NameIndex(columns).find(request.options.label_column or "tags", *roles.TAG_NAMES)
    return is_numbered and tags is not None


def _has_types(cells: Sequence[str]) -> bool:
    """O and B alone may be blood groups."""
    return schemes.marks_spans(cells) and any(len(cell) > 2 for cell in cells[1:])


def _are_words(cells: Sequence[str]) -> bool:
    return sum(" " in cell for cell in cells) <= 0.1 * len(cells) + 1

"""Finds how a file of tagged text is laid out, and hands it to the reader of that layout."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import decoding, dialect, formats
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import (
    cell_values,
    conll,
    conll_dialect,
    conllu,
    raw_text,
    roles,
    rows,
    schemes,
    spacy_examples,
)
from input_fns.sources.tagged.conll_dialect import TITLE_LINES
from input_fns.sources.tagged.row_form import FirstRows
from input_fns.sources.tagged.sentence import Sentence

FORMATS = ("conll", "conllu")  # beside those of tables


def read(request: ReadRequest, format_: str | None) -> Iterator[Sentence]:
    """`format_` is that of --format, which `request` has only if it is one of a table."""
    if spacy_examples.are_in(request):
        return rows.sentences(request, spacy_examples.rows(request))
    as_table = formats.detect(request)  # which refuses images and the like
    if format_ not in FORMATS and as_table not in ("csv", "tsv", "text"):
        return rows.sentences(request, table_rows(request, as_table))
    head, _ = conll.first_lines(request)
    if head and head[0].startswith("#FORMAT=WebAnno"):
        raise DataError(f"{request.name}: is WebAnno TSV, which is not read; export it as CoNLL")
    if format_ == "conllu" or (not format_ and conllu.is_conllu(head)):
        return conllu.read(request)
    if format_ not in ("conll", "text") and (table := with_sentence_rows(request)):
        return rows.sentences(table, table_rows(table))
    if format_ == "text" or not (format_ or request.labelled or _has_columns(request, head)):
        if request.labelled:
            raise DataError(f"{request.name}: plain text has no tags; leave out --format=text")
        return _read_lines(request)
    return conll.read(request)


def table_rows(request: ReadRequest, format_: str = "csv") -> Iterator[rows.Row]:
    # A table's reader finds the header by the names that it has been given, in any flag.
    expected = (*request.options.ignore_columns, *roles.TOKEN_NAMES, *roles.TAG_NAMES)
    return rows.of_chunks(formats.read(request.with_options(ignore_columns=expected), format_))


def _read_lines(request: ReadRequest) -> Iterator[Sentence]:
    """One sentence a line, blank lines included."""
    for number, line in conll_dialect.numbered_lines(request):
        tokens = raw_text.tokens_as_trained(line, request.trained)
        yield Sentence(request.name, f"line {number}", "text", {"tokens": tokens})


def with_sentence_rows(request: ReadRequest) -> ReadRequest | None:
    """The request for reading a delimited file as a table, if each of its rows is a sentence."""
    table = dialect.detect(request, decoding.head(request), ())
    even = [row.cells for row in table.rows if len(row.cells) == table.width]
    is_table = request.suffix in (".csv", ".tsv") or (table.width > 1 and table.regularity > 0.7)
    if table.delimiter == " " or table.width > rows.MOST_COLUMNS or not (even and is_table):
        return None
    if request.edition == 1 and _learnt_rows_as_tokens(request):
        return None
    delimiter = table.delimiter if table.width > 1 else dialect.UNIT_SEPARATOR
    request, options = request.with_options(delimiter=delimiter), request.options
    trained = [request.trained.inputs[0].name] if request.trained else []
    usual = (*filter(None, [options.text_column]), *trained, *roles.TOKEN_NAMES)
    # Between blank lines, single words are tokens, whatever the first of them may be.
    has_gaps = any(b.line > a.last_line + 1 for a, b in itertools.pairwise(table.rows))
    judge = dataclasses.replace(request, labelled=request.labelled or has_gaps)
    for names in [list(options.column_names)] if options.column_names else even[:TITLE_LINES]:
        if NameIndex(names).find(*usual):
            body = [dict(zip(names, cells, strict=False)) for cells in even if cells != names]
            if body and not rows.tokens_of_rows(judge, [rows.Row("", one) for one in body]):
                return request
    return _without_usual_names(request, even)


def _learnt_rows_as_tokens(request: ReadRequest) -> bool:
    """Edition 1 took a TSV file of sentences for one sentence, with a long token on each line."""
    tags = request.trained.label_counts if request.trained else ()
    return bool(request.trained_style.header) and any(tag.count(" ") > 2 for tag in tags)


def _without_usual_names(request: ReadRequest, even: Sequence[list[str]]) -> ReadRequest | None:
    """Only their tags can show that these rows are sentences, and that the first is no header."""
    body = [{f"column{n}": cell for n, cell in enumerate(cells, 1)} for cells in even]
    first = FirstRows(body, dataclasses.replace(request, options=ReaderOptions(), labelled=True))
    if not first.is_surely_tagged(form := first.form()):
        return None
    top, *below = (row[str(form.tags)] for row in body)
    is_text = isinstance(cell_values.parsed(top), str) and not schemes.marks_spans(top.split())
    is_header = top and is_text and set(top.split()).isdisjoint(" ".join(below).split())
    if is_header or request.options.column_names:
        return request
    names = {form.tokens: "tokens", form.tags: "tags"}
    return request.with_options(column_names=tuple(names.get(name, name) for name in body[0]))


def _has_columns(request: ReadRequest, head: Sequence[str]) -> bool:
    """Whether lines to be tagged are tokens with their columns, and not whole sentences."""
    dialect, rows = conll_dialect.sample(request, head)
    filled = [line for line in head if not line.startswith(("#", "-DOCSTART-"))]
    if dialect.delimiter or request.options.column_names:
        return True
    if len(rows) < 0.9 * len(filled) or not rows:
        return False
    layout = request.trained
    assert layout is not None
    names = conll.names_as_trained(layout, dialect.width, labelled=False)
    if dialect.width == 1 or names is None:
        return dialect.width == 1 or dialect.span_column is not None
    usual = {one.name: one.usual_values for one in layout.inputs if one.usual_values}
    usual[layout.label_column] = tuple(layout.label_counts)
    known = [
        cell in usual[name] or (name == layout.label_column and schemes.fits(cell))
        for row in rows
        for name, cell in zip(names, row, strict=True)
        if name in usual
    ]
    return 2 * sum(known) > len(known) if known else len(rows) > 20

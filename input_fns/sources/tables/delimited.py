"""CSV, TSV and their kin, and plain lines of text."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import normalise
from input_fns.sources.source import FileStyle
from input_fns.sources.tables import cells, decoding, dialect, header, headerless, labels, numbers
from input_fns.sources.tables.chunk import CELL_BREAK, Chunk, ReadRequest
from input_fns.sources.tables.csv_parser import CsvParser
from input_fns.sources.tables.dialect import CsvDialect

_TABLE_SUFFIXES = (".csv", ".tsv")


def read(request: ReadRequest) -> Iterator[Chunk]:
    known = header.known_names(request)
    request = _with_inherited_skip(request, known)
    head = decoding.head(request)
    table = dialect.detect(request, head, known)
    if request.takes_plain_lines and _is_plain_text(request, head, table, known):
        if request.suffix != ".csv":
            yield from read_lines(request)
            return
        table = dialect.parse(head, dialect.UNIT_SEPARATOR)
        found = header.Header([request.text_column], 1)
    elif not table.rows:
        return
    else:
        _refuse_plain_text(request, table, known)
        found = header.find(request, table, known)
    if not found.row:
        headerless.warn_of_skipped_data(request, table)
    names = tuple(found.names)
    given = () if found.row and not request.options.column_names else names
    style = FileStyle(
        delimiter=table.delimiter, header=names, column_names=given, sheet=request.sheet
    )
    decimal = request.options.decimal
    for columns, lines in CsvParser(request, table, found).parse():
        decimal = decimal or numbers.decimal_mark(columns.values())
        mark = decimal or _customary_decimal(request, table)
        if request.sheet is not None:
            columns = {n: pc.replace_substring(a, CELL_BREAK, "\n") for n, a in columns.items()}
        unit = "line" if request.sheet is None else "row"
        yield Chunk(request.name, columns, lines, unit, decimal=mark, style=style)


def has_columns(request: ReadRequest) -> bool:
    """Whether a file's own lines show it to be a table, and not running text."""
    known = header.known_names(request)
    table = dialect.detect(request, head := decoding.head(request), known)
    # A few lines of prose may have as many commas each, but a space follows those.
    may_be_prose = table.delimiter == "," and not re.search(rb",\S", head.data)
    if table.width > 1 and table.regularity > 0.9 and len(table.rows) > (9 if may_be_prose else 1):
        return True
    return any(len(row.cells) > 1 and dialect.matches(row, known) for row in table.rows[:1])


def _customary_decimal(request: ReadRequest, table: CsvDialect) -> str | None:
    if request.trained_style.delimiter == table.delimiter and request.trained_style.decimal:
        return request.trained_style.decimal
    return "." if table.delimiter == "," else None


def _with_inherited_skip(request: ReadRequest, known: set[str]) -> ReadRequest:
    """Training's --skip_rows holds for a later file only if that file's header comes next."""
    skip = request.trained_style.skip_rows
    if not skip or request.options.skip_rows is not None:
        return request
    skipping = request.with_options(skip_rows=skip)
    rows = dialect.detect(skipping, decoding.head(skipping), known).rows
    return skipping if rows and dialect.matches(rows[0], known) > 1 else request


def _is_plain_text(
    request: ReadRequest, head: decoding.Block, table: CsvDialect, known: set[str]
) -> bool:
    """Whether input for a one-text model is a text a line, whatever commas those hold."""
    options = request.options
    if options.format or options.delimiter or options.column_names or options.text_column:
        return False
    named_a_table = request.suffix in _TABLE_SUFFIXES
    if not table.rows:
        return not named_a_table
    row = header.find_row(request, table, known)
    if row and named_a_table:
        return False
    if row and row is table.rows[0] and len(table.rows) > 1:
        all_known = dialect.matches(row, {*known, "id"}) == len(row.cells)
        is_prose = b" " in head.data.partition(b"\n")[0] and table.delimiter != "\t"
        terse = not is_prose and table.regularity == 1
        return not (all_known or terse)
    names = request.trained_style.column_names
    if not names:
        return not named_a_table and not (row and dialect.matches(row, known) > 1)
    assert request.trained
    if table.regularity < 0.9 or table.width < 2:
        return True
    if table.width == len(names) and table.delimiter != "\t":
        at = [normalise(name) for name in names].index(normalise(request.trained.label_column))
        column = request.trained.label_columns()[0]
        found = [cells.canonical(r.cells[at]) for r in table.rows if len(r.cells) == len(names)]
        fitting = sum(c in options.label_map or labels.may_be_label(c, column) for c in found)
        return fitting <= len(found) / 2
    return table.width != len(names) and not (named_a_table or table.delimiter == "\t")


def _refuse_plain_text(request: ReadRequest, table: CsvDialect, known: set[str]) -> None:
    if not request.labelled or (table.width > 1 and table.regularity > 0.5):
        return
    if not request.options.column_names and header.find_row(request, table, known) is None:
        raise DataError(
            f"{request.name}: its lines do not split evenly at commas, tabs, semicolons or bars, "
            "so it has no column of labels; save it as CSV or TSV, or pass --delimiter"
        )


def read_lines(request: ReadRequest) -> Iterator[Chunk]:
    """One text a line, blank lines included."""
    if request.labelled:
        raise DataError(
            f"{request.name}: plain lines of text have no labels; "
            "use CSV, TSV or JSON Lines with a column for the text and one for the label"
        )
    if not request.takes_plain_lines:
        raise DataError(f"{request.name}: plain lines suit only a model whose input is one text")
    for block in decoding.blocks(request):
        lines = block.lines()
        places = block.first_line + np.arange(len(lines))
        yield Chunk(request.name, {request.text_column: lines}, places)

"""CSV, TSV and their kin."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from input_fns.errors import DataError
from input_fns.tables import cells, decoding, dialect, header, limits, numbers, plain_text, quoting
from input_fns.tables.chunk import Chunk, Request, flat_columns
from input_fns.tables.decoding import Block
from input_fns.tables.dialect import Dialect
from input_fns.tables.names import counted, normalise, shown

_TABLE_SUFFIXES = (".csv", ".tsv")


def read(request: Request) -> Iterator[Chunk]:
    known = header.known_names(request)
    request = _with_inherited_skip(request, known)
    head = decoding.head(request)
    table = dialect.detect(request, head, known)
    if request.takes_plain_lines and _is_plain_text(request, table, known):
        if request.suffix != ".csv":
            yield from plain_text.read(request)
            return
        table = dialect.parse(head, dialect.UNIT_SEPARATOR)
        found = header.Header([plain_text.column_name(request)], 1)
    elif not table.rows:
        return
    else:
        _refuse_plain_text(request, table, known)
        found = header.find(request, table, known)
    header.warn_of_skipped_data(request, table, found)
    memo = {"format": "csv", "delimiter": table.delimiter, "header": found.names}
    memo |= {"column_names": [] if found.row and not request.options.column_names else found.names}
    parser = _Parser(request, table, found)
    decimal = request.options.decimal
    for columns, lines in parser.parse():
        decimal = decimal or numbers.decimal_mark(columns.values())
        mark = decimal or _customary_decimal(request, table)
        yield parser.drop_non_rows(Chunk(request.name, columns, lines, decimal=mark, memo=memo))


def _customary_decimal(request: Request, table: Dialect) -> str | None:
    if request.memo.get("delimiter") == table.delimiter and request.memo.get("decimal"):
        return str(request.memo["decimal"])
    return "." if table.delimiter == "," else None


def _with_inherited_skip(request: Request, known: set[str]) -> Request:
    """Training's --skip_rows holds for a later file only if that file's header comes next."""
    skip = request.memo.get("skip_rows")
    if not skip or request.options.skip_rows is not None:
        return request
    options = dataclasses.replace(request.options, skip_rows=skip)
    skipping = dataclasses.replace(request, options=options)
    rows = dialect.detect(skipping, decoding.head(skipping), known).rows
    return skipping if rows and dialect.matches(rows[0], known) > 1 else request


def _is_plain_text(request: Request, table: Dialect, known: set[str]) -> bool:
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
        all_known = dialect.matches(row, known) == len(row.cells)
        terse = all(len(cell.split()) <= 1 for cell in row.cells) and table.regularity == 1
        return not (all_known or terse)
    names = request.memo.get("column_names")
    if not names:
        return not named_a_table and not (row and dialect.matches(row, known) > 1)
    assert request.trained
    if table.regularity < 0.9 or table.width < 2:
        return True
    if table.width == len(names) and table.delimiter != "\t":
        at = [normalise(name) for name in names].index(normalise(request.trained.label_column))
        labels = {*request.trained.label_counts, *options.label_map}
        found = [row.cells[at] for row in table.rows if len(row.cells) == len(names)]
        fitting = sum(cells.canonical(c) in labels or cells.is_missing(c) for c in found)
        return fitting <= len(found) / 2
    return table.width != len(names) and not (named_a_table or table.delimiter == "\t")


def _refuse_plain_text(request: Request, table: Dialect, known: set[str]) -> None:
    if not request.labelled or (table.width > 1 and table.regularity > 0.5):
        return
    if not request.options.column_names and header.find_row(request, table, known) is None:
        raise DataError(
            f"{request.name}: its lines do not split evenly at commas, tabs, semicolons or bars, "
            "so it has no column of labels; save it as CSV or TSV, or pass --delimiter"
        )


class _Parser:
    def __init__(self, request: Request, table: Dialect, found: header.Header) -> None:
        self._request, self._table, self._header = request, table, found
        self._separator = table.separator
        self._width = len(found.names)
        self._convert = csv.ConvertOptions(
            column_types=dict.fromkeys(found.names, pa.string()), check_utf8=False
        )
        self._warned: set[str] = set()

    def parse(self) -> Iterator[tuple[dict[str, pa.Array], np.ndarray]]:
        """Each block's columns, and the line at which each row starts."""
        held = Block(b"", 0)
        for block in decoding.blocks(self._request):
            skip = max(0, self._header.data_line - block.first_line)
            data = self._table.simplify(block.data.split(b"\n", skip)[-1])
            first_line = held.first_line if held.data else block.first_line + skip
            records, lines, held = self._records(Block(held.data + data, first_line), final=False)
            if len(held.data) > limits.LINE_BYTES:
                cause = f"a quote opens a cell that is longer than the limit of {limits.LINE_SIZE}"
                raise self._request.error(held.first_line, f"{cause}, or is never closed")
            if len(records):
                yield self._columns(records, lines), lines
        if held.data:
            records, lines, _ = self._records(held, final=True)
            yield self._columns(records, lines), lines

    def _records(self, block: Block, *, final: bool) -> tuple[pa.Array, np.ndarray, Block]:
        """Regular records, their lines, and the end of the block if a quote there is still open."""
        records = block.lines()
        keep = np.ones(len(records), bool)
        if self._width > 1 or self._request.labelled:
            keep = ~cells.mask(pc.utf8_is_space(records))
            if self._separator == "\t" and not keep.all():
                keep |= cells.to_numpy(pc.count_substring(records, "\t")) == self._width - 1
        held = Block(b"", 0)
        if self._table.quoted and b'"' in block.data:
            regular = pc.match_substring_regex(records, quoting.regular_line(self._separator))
            irregular = np.flatnonzero(~cells.mask(regular))
            if len(irregular):
                records, held = self._mend(block, records, irregular, keep, final)
        lines = block.first_line + np.flatnonzero(keep)
        return records if keep.all() else records.filter(pa.array(keep)), lines, held

    def _mend(
        self, block: Block, lines: pa.Array, irregular: np.ndarray, keep: np.ndarray, final: bool
    ) -> tuple[pa.Array, Block]:
        """Puts each irregular record in place of its first line, and clears `keep` for the rest."""
        text = block.data.decode()
        starts = np.concatenate([[0], np.cumsum(cells.to_numpy(pc.utf8_length(lines)))]).tolist()
        mended, replaced, held, done = [], np.zeros(len(lines), bool), Block(b"", 0), 0
        for index in irregular.tolist():
            if index < done:
                continue
            start, line = starts[index], block.first_line + index
            record = quoting.split(text, start, self._separator, self._width)
            if record.unclosed and not final:
                held = Block(text[start:].encode(), line)
                keep[index:] = False
                break
            if record.unclosed and self._separator != "\t":
                self._warn("quote", line, "a quote is never closed, and is read as a plain letter")
            if record.lines > 2 and quoting.spans_rows(text[start : record.end], self._separator):
                cause = f"quotes join {record.lines} lines that look like rows into one row"
                self._warn("join", line, f"{cause}; if they are strays, remove them")
            mended.append(quoting.join(record.cells, self._separator))
            replaced[index], done = True, index + record.lines
            keep[index + 1 : done] = False
        return pc.replace_with_mask(lines, pa.array(replaced), pa.array(mended, pa.string())), held

    def _columns(self, records: pa.Array, lines: np.ndarray) -> dict[str, pa.Array]:
        try:
            return self._parse(records, self._table.quoted)
        except pa.ArrowInvalid:
            rows = zip(records.to_pylist(), lines, strict=True)
            return self._parse(pa.array([self._even(*row) for row in rows]), True)

    def _parse(self, records: pa.Array, quoted: bool) -> dict[str, pa.Array]:
        offsets = np.frombuffer(records.buffers()[1], np.int32)
        data = records.buffers()[2][: offsets[len(records)]]
        reading = csv.ReadOptions(
            column_names=self._header.names, use_threads=False, block_size=len(data) + 1
        )
        parsing = csv.ParseOptions(
            delimiter=self._separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
        )
        return flat_columns(csv.read_csv(pa.BufferReader(data), reading, parsing, self._convert))

    def _even(self, record: str, line: int) -> str:
        """A record with as many cells as there are columns, if only blank ones are in excess."""
        row = record[:-1].split(self._separator)
        if self._table.quoted:
            row = quoting.split(record, 0, self._separator).cells
        if not "".join(row).strip():
            row = [""] * self._width
        while len(row) < self._width and self._header.names[len(row)].startswith(header.UNNAMED):
            row.append("")
        if len(row) < self._width or "".join(row[self._width :]).strip():
            advice = "complete or remove it"
            if len(row) > self._width:
                advice = f"put double quotes round a cell that holds {shown(self._table.delimiter)}"
            raise self._request.error(
                line,
                f"has {counted(len(row), 'cell')} where the table has "
                f"{counted(self._width, 'column')} ({shown(record.strip())}); {advice}",
            )
        return quoting.join(row[: self._width], self._separator)

    def drop_non_rows(self, chunk: Chunk) -> Chunk:
        """Drops the header where it repeats, and rows of bare separators unless predicting."""
        if self._header.row and self._width > 1:
            repeats = _rows_equal_to(chunk, self._header.row.cells)
            if repeats.any():
                line = chunk.places[repeats][0]
                self._warn("header", line, "repeats the header; such lines are skipped")
                chunk = chunk.filter(~repeats)
        empty = _rows_equal_to(chunk, [""] * self._width)
        if self._request.labelled:
            return chunk.filter(~empty)
        if empty.any() and self._width > 1:
            cause = "has only blank cells; such rows get a prediction like any other"
            self._warn("blank", chunk.places[empty][0], cause)
        return chunk

    def _warn(self, topic: str, line: int, cause: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._request.warn(f"{self._request.name}, line {line}: {cause}")


def _rows_equal_to(chunk: Chunk, row: list[str]) -> np.ndarray:
    equal = np.ones(len(chunk), bool)
    for array, cell in zip(chunk.columns.values(), row, strict=False):
        equal &= cells.mask(pc.equal(pc.utf8_trim(array, " \t\ufeff"), cell))
        if not equal.any():
            break
    return equal

"""The rows of a delimited file whose dialect and header are known."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from input_fns.sources.names import counted, shown
from input_fns.sources.tables import cells, decoding, header, limits, quoting
from input_fns.sources.tables.chunk import ReadRequest, flat_columns
from input_fns.sources.tables.decoding import Block
from input_fns.sources.tables.dialect import CsvDialect

# A block's columns, and the line at which each of its rows starts.
_Part = tuple[dict[str, pa.Array], np.ndarray]


class CsvParser:
    def __init__(self, request: ReadRequest, table: CsvDialect, found: header.Header) -> None:
        self._request, self._table, self._header = request, table, found
        self._separator = table.separator
        self._width = len(found.names)
        self._convert = csv.ConvertOptions(
            column_types=dict.fromkeys(found.names, pa.string()), check_utf8=False
        )
        self._warned: set[str] = set()

    def parse(self) -> Iterator[_Part]:
        return self._without_non_rows(self._parts())

    def _parts(self) -> Iterator[_Part]:
        held = Block(b"", 0)
        # Work is per column and block, so a wide table is read in larger blocks.
        size = limits.BLOCK_BYTES * min(1 + self._width // 200, 8)
        for block in decoding.blocks(self._request, size):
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

    def _without_non_rows(self, parts: Iterator[_Part]) -> Iterator[_Part]:
        """Drops the header where it repeats, and rows of bare separators unless predicting."""
        blank_tail: list[np.ndarray] = []
        any_filled = False
        for columns, lines in parts:
            keep = np.ones(len(lines), bool)
            if self._header.row and self._width > 1:
                keep = ~_rows_equal_to(columns, self._header.row.cells)
                for line in lines[~keep][:1]:
                    self._warn("header", line, "repeats the header; such lines are skipped")
            blank = _rows_equal_to(columns, [""] * self._width)
            if self._request.labelled:
                keep &= ~blank
            elif self._width > 1:
                end = np.flatnonzero(~blank).max(initial=-1) + 1
                if end:
                    yield from map(self._blank_rows, blank_tail)
                    blank_tail, any_filled = [], True
                blank_tail.append(lines[end:])
                keep[end:] = False
            if not keep.all():
                columns = {name: array.filter(keep) for name, array in columns.items()}
            yield columns, lines[keep]
        # One blank row may be meant, but a run of them at the end is a spreadsheet's padding.
        tail = np.concatenate([np.zeros(0, int), *blank_tail])
        if len(tail) > 1 and any_filled:
            self._warn("tail", tail[0], f"the {len(tail):,} blank rows from here on are skipped")
        elif len(tail):
            yield self._blank_rows(tail)

    def _blank_rows(self, lines: np.ndarray) -> _Part:
        return dict.fromkeys(self._header.names, pa.repeat("", len(lines))), lines

    def _warn(self, topic: str, line: int, cause: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._request.warn(f"{self._request.name}, line {line}: {cause}")


def _rows_equal_to(columns: dict[str, pa.Array], row: list[str]) -> np.ndarray:
    equal = np.ones(len(next(iter(columns.values()))), bool)
    for array, cell in zip(columns.values(), row, strict=False):
        equal &= cells.mask(pc.equal(pc.utf8_trim(array, " \t\ufeff"), cell))
        if not equal.any():
            break
    return equal

"""How the lines of a CoNLL file are cut into cells, and which of them are comments."""

import collections
import csv
import dataclasses
import re
from collections.abc import Sequence

from input_fns.errors import DataError
from input_fns.sources.tables.chunk import Request
from input_fns.sources.tables.names import shown
from input_fns.sources.tagged import lines, schemes

DOCUMENT = re.compile(r"-DOCSTART-([\s,;]|$)|#(begin|end) document")

_BLANKS = re.compile(r"[ \t]+")
_BY_NAME = {"\\t": "\t", "tab": "\t", " ": None, "space": None}


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str | None  # None: spaces and tabs
    is_quoted: bool = False  # as a spreadsheet does; in most files a quote is a token
    width: int = 0
    span_column: int | None = None  # where a line that is no comment has a tag such as B-PER

    def cells(self, line: str) -> list[str]:
        if self.delimiter and self.delimiter in line:
            cells = line.split(self.delimiter)
            if self.is_quoted and '"' in line and len(line) < csv.field_size_limit():
                unquoted = next(csv.reader([line.replace("\0", " ")], delimiter=self.delimiter))
                cells = unquoted if len(unquoted) >= max(2, self.width) else cells
            cells = [cell.strip(" ") for cell in cells]
            while len(cells) > max(1, self.width) and not cells[-1]:
                cells.pop()
            if self.width in (0, len(cells)) or self.delimiter != "\t":
                return cells
        # Hand-edited files mix tabs and spaces. Other white space, such as U+00A0, is text.
        cells = _BLANKS.split(line.strip(" \t"))
        is_space = len(cells) == self.width - 1 and line.startswith("  ")  # as a token
        return [" ", *cells] if is_space else cells

    def is_comment(self, line: str, cells: Sequence[str], starts_sentence: bool) -> bool:
        """`#` and `#hashtag` are also tokens."""
        if not line.startswith("#"):
            return False
        if len(cells) != self.width:
            return len(cells) > 1 or not line.strip("# \t")
        if not starts_sentence or self.width == 1:
            return False
        if self.span_column is not None and not lines.FACT.match(line):
            return not schemes.fits(cells[self.span_column])
        return self.delimiter not in line if self.delimiter else bool(lines.FACT.match(line))


def sample(request: Request, head: Sequence[str]) -> tuple[Dialect, list[list[str]]]:
    """How the first filled lines are laid out, and the cells of those that are surely tokens."""
    filled = [line for line in head if not DOCUMENT.match(line)]
    filled = [line for line in filled if not line.startswith("#")] or filled
    delimiter = _delimiter(request, filled)
    filled = [line for line in filled if line.strip(f" {delimiter or ''}")]
    is_quoted = delimiter != "\t" or all(line.endswith('"') for line in filled)
    split = [Dialect(delimiter, is_quoted).cells(line) for line in filled]
    ((width, _),) = collections.Counter(map(len, split)).most_common(1) or [(1, 0)]
    rows = [row for row in split if len(row) == width]
    columns = list(zip(*rows, strict=True)) if width > 1 else []
    marked = [at for at, cells in enumerate(columns) if _marks_spans(cells)]
    return Dialect(delimiter, is_quoted, width, marked[-1] if marked else None), rows


def _delimiter(request: Request, filled: Sequence[str]) -> str | None:
    if given := request.options.delimiter:
        if len(_BY_NAME.get(given, given) or " ") != 1:
            raise DataError(f"--delimiter is {shown(given)}, but must be one character, or tab")
        return _BY_NAME.get(given, given)
    if 2 * sum("\t" in line.strip() for line in filled) > len(filled):
        return "\t"
    unspaced = [line for line in filled if " " not in line.strip()]
    for mark in ";," if request.labelled or request.suffix == ".csv" else ():
        if 2 * sum(mark in line for line in unspaced) > len(filled):
            return mark
    return None


def _marks_spans(cells: Sequence[str]) -> bool:
    """Single letters alone, such as U and L for a word's case, are no evidence."""
    fitting = [cell for cell in cells if schemes.fits(cell)]
    is_telling = any(cell == schemes.OUTSIDE or len(cell) > 1 for cell in fitting)
    return is_telling and len(fitting) > 0.8 * len(cells)

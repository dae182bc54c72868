"""How the lines of a CoNLL file are cut into cells."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, shown
from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import roles, schemes, token_rows

DOCUMENT = re.compile(r"-DOCSTART-([\s,;]|$)|#(begin|end) document")
FACT = re.compile(r"#\s*([\w. -]+?)\s*=\s*(.*)")  # such as "# sent_id = 7"
TITLE_LINES = 5  # how far down a header may be

_MOST_BREAKS = 100
_BLANKS = re.compile(r"[ \t]+")
_BY_NAME = {"\\t": "\t", "tab": "\t", " ": None, "space": None}


@dataclasses.dataclass(frozen=True)
class ConllDialect:
    """How lines are cut into cells, and which of them are comments."""

    delimiter: str | None  # None: spaces and tabs
    is_quoted: bool = False  # as a spreadsheet does; in most files a quote is a token
    width: int = 0
    span_column: int | None = None  # where a line that is no comment has a tag such as B-PER
    notation: schemes.Notation = schemes.STANDARD  # of that column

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
        if len(cells) > self.width and self.span_column == self.width - 1:
            return _with_spaced_tag(cells, self.span_column, self.notation)
        is_space = len(cells) == self.width - 1 and line.startswith("  ")  # as a token
        return [" ", *cells] if is_space else cells

    def records(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """With the lines joined where a token in quotes is a line break, as spaCy's can be."""
        opening = f'{self.delimiter}"' if self.delimiter and self.is_quoted else None
        for number, line in lines:
            if opening and line.endswith(opening) and len(self.cells(line)) < self.width:
                for _, more in itertools.islice(lines, _MOST_BREAKS):
                    line += f"\n{more}"
                    if '"' in more:
                        break
            yield number, line

    def is_comment(self, line: str, cells: Sequence[str], starts_sentence: bool) -> bool:
        """`#` and `#hashtag` are also tokens."""
        if not line.startswith("#"):
            return False
        if len(cells) != self.width:
            return len(cells) > 1 or not line.strip("# \t")
        if not starts_sentence or self.width == 1:
            return False
        if self.span_column is not None and not FACT.match(line):
            return not self.notation.fits(cells[self.span_column])
        return self.delimiter not in line if self.delimiter else bool(FACT.match(line))


def _with_spaced_tag(cells: list[str], at: int, notation: schemes.Notation) -> list[str]:
    """Label Studio writes `Ada -X- _ B-Person Name`. A second tag shows some other fault."""
    opens = schemes.parts(notation.standard(cells[at]))
    has_another = any(schemes.marks_spans([cell], notation) for cell in cells[at + 1 :])
    return [*cells[:at], " ".join(cells[at:])] if opens and not has_another else cells


def sample(request: ReadRequest, head: Sequence[str]) -> tuple[ConllDialect, list[list[str]]]:
    """How the first filled lines are laid out, and the cells of those that are surely tokens."""
    is_old = request.edition == 1
    filled = [line for line in head if not DOCUMENT.match(line)]
    filled = [line for line in filled if not line.startswith("#")] or filled
    delimiter = _delimiter(request, filled)
    filled = [line for line in filled if line.strip(f" {delimiter or ''}")]
    is_quoted = delimiter != "\t" or all(line.endswith('"') for line in filled)
    if filled and not (is_quoted or is_old):  # a data frame quotes the token `"`
        is_quoted = bool(token_rows.sentence_columns(filled[0].split("\t")))
    split = [ConllDialect(delimiter, is_quoted).cells(line) for line in filled]
    widths = [width for width, _ in collections.Counter(map(len, split)).most_common()] or [1]
    found = [_of_width(ConllDialect(delimiter, is_quoted, widths[0]), split, is_old)]
    if not delimiter and found[0].span_column != widths[0] - 1:  # most tags may hold a space
        found += [_of_width(ConllDialect(None, is_quoted, w), split, is_old) for w in widths[1:4]]

    def even_rows(dialect: ConllDialect) -> list[list[str]]:
        rows = split if delimiter else map(dialect.cells, filled)
        return [row for row in rows if len(row) == dialect.width]

    return max(((one, even_rows(one)) for one in found), key=lambda pair: len(pair[1]))


def _of_width(dialect: ConllDialect, split: Sequence[list[str]], is_old: bool) -> ConllDialect:
    """With the last column whose tags mark spans."""
    width = dialect.width
    rows = [row for row in split if len(row) == width or (len(row) > width and not is_old)]
    for at in reversed(range(width if width > 1 else 0)):
        cells = [row[at] for row in rows]
        notation = schemes.STANDARD if is_old else schemes.notation_of(collections.Counter(cells))
        if schemes.marks_spans(cells, notation):
            return dataclasses.replace(dialect, span_column=at, notation=notation)
    return dialect


def _delimiter(request: ReadRequest, filled: Sequence[str]) -> str | None:
    if given := request.options.delimiter:
        if len(_BY_NAME.get(given, given) or " ") != 1:
            raise DataError(f"--delimiter is {shown(given)}, but must be one character, or tab")
        return _BY_NAME.get(given, given)
    if 2 * sum("\t" in line.strip() for line in filled) > len(filled):
        return "\t"
    unspaced = [line for line in filled if " " not in line.strip()]
    for mark in ";,":
        marks = [line.count(mark) for line in unspaced if mark in line]
        is_as_trained = marks.count(len(request.trained_style.header) - 1) > 0.8 * len(filled)
        is_meant = request.labelled or request.suffix == ".csv" or is_as_trained
        if is_meant and 2 * len(marks) > len(filled):
            return mark
    for mark in "\t;,|":
        is_usual = 2 * sum(mark in line for line in filled) > len(filled)
        tops = (
            ConllDialect(mark, True).cells(line) for line in filled[:TITLE_LINES] if mark in line
        )
        if is_usual and any(map(names_columns, tops)):
            return mark
    return None


def names_columns(cells: Sequence[str]) -> bool:
    """Whether a row has usual names for the tokens, and for their tags or their sentence."""
    names = NameIndex(cells)
    others = names.find(*roles.TAG_NAMES) or token_rows.sentence_columns(cells)
    return bool(names.find(*roles.TOKEN_NAMES) and others)


def is_filled(line: str) -> bool:
    return bool(line.strip(" \t,;"))


def numbered_lines(request: ReadRequest) -> Iterator[tuple[int, str]]:
    """Files that were joined with `cat` have a byte-order mark where each began."""
    for block in decoding.blocks(request):
        for number, line in enumerate(block.data.decode().split("\n")[:-1], block.first_line):
            is_marked = line.startswith("\ufeff") and line[1:2] not in (" ", "\t")
            yield number, line[1:] if is_marked else line

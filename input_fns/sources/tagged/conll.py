"""CoNLL and CoNLL-U: one token a line with its columns, and a blank line after each sentence."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, counted, listed, shown
from input_fns.sources.source import Layout
from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import roles, schemes
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

_DOCUMENT = re.compile(r"-DOCSTART-([\s,;]|$)|#(begin|end) document")
_BLANKS = re.compile(r"[ \t]+")
_BY_NAME = {"\\t": "\t", "tab": "\t", " ": None, "space": None}
_FACT = re.compile(r"#\s*([\w. -]+?)\s*=\s*(.*)")  # such as "# sent_id = 7"
SENTENCE_NAMES = ("sentence_id", "sentence #", "sentence_idx", "sent_id")
_UD_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_UD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


@dataclasses.dataclass(frozen=True)
class ConllDialect:
    """How lines are cut into cells, and which of them are comments."""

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
        if self.span_column is not None and not _FACT.match(line):
            return not schemes.fits(cells[self.span_column])
        return self.delimiter not in line if self.delimiter else bool(_FACT.match(line))


def sample(request: ReadRequest, head: Sequence[str]) -> tuple[ConllDialect, list[list[str]]]:
    """How the first filled lines are laid out, and the cells of those that are surely tokens."""
    filled = [line for line in head if not _DOCUMENT.match(line)]
    filled = [line for line in filled if not line.startswith("#")] or filled
    delimiter = _delimiter(request, filled)
    filled = [line for line in filled if line.strip(f" {delimiter or ''}")]
    is_quoted = delimiter != "\t" or all(line.endswith('"') for line in filled)
    split = [ConllDialect(delimiter, is_quoted).cells(line) for line in filled]
    ((width, _),) = collections.Counter(map(len, split)).most_common(1) or [(1, 0)]
    rows = [row for row in split if len(row) == width]
    columns = list(zip(*rows, strict=True)) if width > 1 else []
    marked = [at for at, cells in enumerate(columns) if _marks_spans(cells)]
    return ConllDialect(delimiter, is_quoted, width, marked[-1] if marked else None), rows


def _delimiter(request: ReadRequest, filled: Sequence[str]) -> str | None:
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


def numbered_lines(request: ReadRequest) -> Iterator[tuple[int, str]]:
    """Files that were joined with `cat` have a byte-order mark where each began."""
    for block in decoding.blocks(request):
        for number, line in enumerate(block.data.decode().split("\n")[:-1], block.first_line):
            is_marked = line.startswith("\ufeff") and line[1:2] not in (" ", "\t")
            yield number, line[1:] if is_marked else line


def read(request: ReadRequest, head: Sequence[str]) -> Iterator[Sentence]:
    dialect, first_rows = sample(request, head)
    if not first_rows:
        return
    header = first_rows[0] if _is_header(first_rows[0], request) else None
    names = _names(request, dialect, first_rows, header)
    # A table saved from a data frame has no blank lines, but a column that numbers the sentences.
    counter = NameIndex(names).find(*SENTENCE_NAMES)
    counter_at = names.index(counter) if counter else 0
    rows: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1

    def finished() -> Iterator[Sentence]:
        nonlocal rows, facts
        if rows:
            columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
            if counter:
                facts[counter] = columns.pop(counter)[0]
            yield Sentence(request.name, f"line {start}", "conll", columns, facts)
            rows, facts = [], {}

    for number, line in itertools.chain(numbered_lines(request), [(0, "")]):
        if not line.strip(f" \t\x0c\x1a{dialect.delimiter or ''}") or _DOCUMENT.match(line):
            yield from finished()
            continue
        cells = dialect.cells(line)
        if dialect.is_comment(line, cells, not rows):
            if fact := _FACT.fullmatch(line.strip()):
                facts[fact[1]] = fact[2]
        elif len(cells) != dialect.width:
            raise request.error(
                number,
                f"has {counted(len(cells), 'column')} where other lines have {dialect.width}: "
                f"{shown(line)}; correct it (a token may hold a space only between tabs)",
            )
        elif cells == header:
            header = None
        else:
            if counter and rows and cells[counter_at] not in ("", rows[0][counter_at]):
                yield from finished()
            start = start if rows else number
            rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def _is_header(cells: Sequence[str], request: ReadRequest) -> bool:
    names, options = NameIndex(cells), request.options
    tokens = [*roles.TOKEN_NAMES, *filter(None, [options.text_column])]
    tags = [*roles.TAG_NAMES, *filter(None, [options.label_column])]
    if request.trained and tuple(cells) == request.trained_style.header:
        return True
    return bool(names.find(*tokens) and names.find(*(t for t in tags if roles.position(t) is None)))


def _names(
    request: ReadRequest, dialect: ConllDialect, rows: list[list[str]], header: list[str] | None
) -> Sequence[str]:
    width, options = dialect.width, request.options
    if names := options.column_names or header:
        if len(set(names)) != width:
            raise DataError(
                f"{request.name}: has {counted(width, 'column')}, but their names are "
                f"{listed(names)}; give --column_names a different name for each"
            )
        return names
    tokens, tags = roles.position(options.text_column), roles.position(options.label_column)
    if request.trained and tokens is None and tags is None:
        if inherited := names_as_trained(request.trained, width, request.labelled):
            return inherited
        if len(request.trained.inputs) > 1:
            inputs = [column.name for column in request.trained.inputs]
            raise DataError(
                f"{request.name}: has {counted(width, 'column')}, and the model takes "
                f"{listed(inputs)} and gives {shown(request.trained.label_column)}; say which is "
                "which with --column_names"
            )
    if width == 1 and request.labelled:
        raise DataError(
            f"{request.name}: has one column, so no tags: {shown(rows[0][0])}; write each token "
            "and its tag on a line, with a space or a tab between them (or pass --delimiter)"
        )
    if tags is None and width > 1:
        tags = width - 1 if dialect.span_column is None else dialect.span_column
    # GermEval and others number the tokens of a sentence.
    is_numbered = width > 2 and all(row[0].isdecimal() for row in rows)
    if tokens is None:
        tokens = 1 if is_numbered or (tags == 0 and width > 1) else 0
    special = {0: "position" if is_numbered else "column1", tags: "tags", tokens: "tokens"}
    return [special.get(at, f"column{at + 1}") for at in range(width)]


def names_as_trained(layout: Layout, width: int, labelled: bool) -> Sequence[str] | None:
    """A later file has the columns of the training file, or just those that the model takes."""
    label, inputs = layout.label_column, [column.name for column in layout.inputs]
    whole = list(layout.style.header) or [*inputs, label]
    choices = [whole, [*inputs, label], [inputs[0], label]]
    if not labelled:
        choices[1:1] = [[name for name in whole if name != label], inputs, inputs[:1]]
    return next((names for names in choices if len(names) == width), None)


def is_conllu(head: Sequence[str]) -> bool:
    """As in Universal Dependencies, or CoNLL-X before it."""
    if any(line.startswith("# global.columns") for line in head):
        return True
    rows = [_conllu_cells(line) for line in head if not line.startswith("#")][:1]
    return any(len(row) == len(_UD_COLUMNS) and _UD_ID.fullmatch(row[0]) for row in rows)


def read_conllu(request: ReadRequest) -> Iterator[Sentence]:
    """The syntactic words: neither the ranges that group them (1-2) nor empty nodes (1.1)."""
    names: Sequence[str] = request.options.column_names or _UD_COLUMNS
    rows: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1
    for number, line in itertools.chain(numbered_lines(request), [(0, "")]):
        if not line.strip():
            if rows:
                columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
                yield Sentence(request.name, f"line {start}", "conllu", columns, facts)
            rows, facts = [], {}
        elif line.startswith("#") and (names[0].lower() == "id" or "\t" not in line):
            if fact := _FACT.fullmatch(line.strip()):
                facts[fact[1]] = fact[2]
                if fact[1] == "global.columns" and not request.options.column_names:
                    names = fact[2].lower().split() or names
        else:
            cells = _conllu_cells(line)
            if len(cells) != len(names):
                raise request.error(
                    number,
                    f"has {counted(len(cells), 'column')} where CoNLL-U has {len(names)}: "
                    f"{shown(line)}; correct the line",
                )
            start = start if rows else number
            if names[0].lower() != "id" or cells[0].isdecimal():
                rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def _conllu_cells(line: str) -> list[str]:
    return line.strip(" \t").split("\t") if "\t" in line else line.split()

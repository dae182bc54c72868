"""One token a line with its columns, and a blank line after each sentence."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.source import Layout
from input_fns.tables.chunk import Request
from input_fns.tables.names import Names, counted, listed, shown
from input_fns.tagged import lines, roles, schemes
from input_fns.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

_BLANKS = re.compile(r"[ \t]+")
_DOCUMENT = re.compile(r"-DOCSTART-(\s|$)|#(begin|end) document")
_NAMES_OF_TABS = ("\t", "\\t", "tab")


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str | None  # None: spaces and tabs
    width: int
    span_column: int | None = None  # where a line that is no comment has a tag such as B-PER

    def cells(self, line: str) -> list[str]:
        if self.delimiter and self.delimiter in line:
            cells = [cell.strip(" ") for cell in line.split(self.delimiter)]
            while len(cells) > self.width and not cells[-1]:
                cells.pop()
            if len(cells) == self.width:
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
    filled = [line for line in head if not _DOCUMENT.match(line)]
    filled = [line for line in filled if not line.startswith("#")] or filled
    delimiter = request.options.delimiter
    if delimiter in _NAMES_OF_TABS or (
        not delimiter and 2 * sum("\t" in line.strip() for line in filled) > len(filled)
    ):
        delimiter = "\t"
    elif delimiter in (" ", "space"):
        delimiter = None
    split = [
        line.rstrip(" \t").split(delimiter) if delimiter else _BLANKS.split(line.strip(" \t"))
        for line in filled
    ]
    ((width, _),) = collections.Counter(map(len, split)).most_common(1) or [(1, 0)]
    rows = [[cell.strip(" ") for cell in row] for row in split if len(row) == width]
    marked = [at for at in (0, width - 1) if _marks_spans([row[at] for row in rows])]
    return Dialect(delimiter, width, marked[-1] if marked and width > 1 else None), rows


def read(request: Request, head: Sequence[str]) -> Iterator[Sentence]:
    dialect, first_rows = sample(request, head)
    if not first_rows:
        return
    header = first_rows[0] if _is_header(first_rows[0], request) else None
    names = _names(request, dialect, first_rows, header)
    rows: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1
    for number, line in itertools.chain(lines.numbered(request), [(0, "")]):
        if not line.strip(f" \t\x0c\x1a{dialect.delimiter or ''}") or _DOCUMENT.match(line):
            if rows:
                columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
                yield Sentence(request.name, f"line {start}", "conll", columns, facts)
                rows, facts = [], {}
            continue
        cells = dialect.cells(line)
        if dialect.is_comment(line, cells, not rows):
            if fact := lines.FACT.fullmatch(line.strip()):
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
            start = start if rows else number
            rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def _marks_spans(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(schemes.fits, cells)) > 0.9 * len(cells)


def _is_header(cells: Sequence[str], request: Request) -> bool:
    names, options = Names(cells), request.options
    tokens = [*roles.TOKEN_NAMES, *filter(None, [options.text_column])]
    tags = [*roles.TAG_NAMES, *filter(None, [options.label_column])]
    if request.trained and cells == request.memo.get("columns"):
        return True
    return bool(names.find(*tokens) and names.find(*(t for t in tags if roles.position(t) is None)))


def _names(
    request: Request, dialect: Dialect, rows: list[list[str]], header: list[str] | None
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
        if names := names_as_trained(request.trained, width, request.labelled):
            return names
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
    if tags is None:
        tags = 0 if dialect.span_column == 0 else width - 1 if width > 1 else None
    # GermEval and others number the tokens of a sentence.
    is_numbered = width > 2 and all(row[0].isdecimal() for row in rows)
    if tokens is None:
        tokens = 1 if is_numbered or (tags == 0 and width > 1) else 0
    special = {0: "position" if is_numbered else "column1", tags: "tags", tokens: "tokens"}
    return [special.get(at, f"column{at + 1}") for at in range(width)]


def names_as_trained(layout: Layout, width: int, labelled: bool) -> Sequence[str] | None:
    """A later file has the columns of the training file, or just those that the model takes."""
    label, inputs = layout.label_column, [column.name for column in layout.inputs]
    whole = layout.memo.get("columns") or [*inputs, label]
    choices = [whole, [*inputs, label], [inputs[0], label]]
    if not labelled:
        choices[1:1] = [[name for name in whole if name != label], inputs, inputs[:1]]
    return next((names for names in choices if len(names) == width), None)

"""One token a line with its columns, and a blank line after each sentence."""

import itertools
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.source import Layout
from input_fns.sources.tables.chunk import Request
from input_fns.sources.tables.names import Names, counted, listed, shown
from input_fns.sources.tagged import lines, roles
from input_fns.sources.tagged.dialect import DOCUMENT, Dialect, sample
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

_SENTENCE_NAMES = ("sentence_id", "sentence #", "sentence_idx", "sent_id")


def read(request: Request, head: Sequence[str]) -> Iterator[Sentence]:
    dialect, first_rows = sample(request, head)
    if not first_rows:
        return
    header = first_rows[0] if _is_header(first_rows[0], request) else None
    names = _names(request, dialect, first_rows, header)
    # A table saved from a data frame has no blank lines, but a column that numbers the sentences.
    counter = Names(names).find(*_SENTENCE_NAMES)
    counter_at = names.index(counter) if counter else None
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

    for number, line in itertools.chain(lines.numbered(request), [(0, "")]):
        if not line.strip(f" \t\x0c\x1a{dialect.delimiter or ''}") or DOCUMENT.match(line):
            yield from finished()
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
            if (
                counter_at is not None
                and rows
                and cells[counter_at] not in ("", rows[0][counter_at])
            ):
                yield from finished()
            start = start if rows else number
            rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def _is_header(cells: Sequence[str], request: Request) -> bool:
    names, options = Names(cells), request.options
    tokens = [*roles.TOKEN_NAMES, *filter(None, [options.text_column])]
    tags = [*roles.TAG_NAMES, *filter(None, [options.label_column])]
    if request.trained and tuple(cells) == request.trained_style.header:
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

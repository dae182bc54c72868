"""CoNLL and CoNLL-U: one token a line with its columns, and a blank line after each sentence."""

import itertools
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, counted, listed, shown
from input_fns.sources.source import Layout
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import conll_dialect, roles, schemes, token_rows
from input_fns.sources.tagged.conll_dialect import (
    DOCUMENT,
    FACT,
    ConllDialect,
    is_filled,
    numbered_lines,
)
from input_fns.sources.tagged.sentence import Sentence

_HEAD_LINES = 1000


def first_lines(request: ReadRequest) -> tuple[list[str], int]:
    """Those that are filled, and how many blocks blank ones cut them into."""
    head: list[str] = []
    blocks = 0
    for has_tokens, run in itertools.groupby(
        numbered_lines(request), lambda one: is_filled(one[1])
    ):
        lines = (line for _, line in run if line.strip())
        head += itertools.islice(lines, _HEAD_LINES - len(head))
        blocks += has_tokens
        if len(head) == _HEAD_LINES:
            break
    return head, blocks


def read(request: ReadRequest) -> Iterator[Sentence]:
    request = _below_title(request)
    head, blocks = first_lines(request)
    dialect, rows = conll_dialect.sample(request, head)
    if not rows:
        return
    header = rows.pop(0) if _starts_with_header(rows, request, dialect) else None
    names = _names(request, dialect, rows, header)
    gatherer = token_rows.Gatherer(request, names, rows, blocks)
    blanks = f" \t\x0c\x1a{dialect.delimiter or ''}"
    for number, line in dialect.records(numbered_lines(request)):
        ended = None
        if not line.strip(blanks) or DOCUMENT.match(line):
            ended = gatherer.gap()
        elif dialect.is_comment(line, cells := dialect.cells(line), gatherer.is_empty()):
            if fact := FACT.fullmatch(line.strip()):
                gatherer.facts[fact[1]] = fact[2]
        elif len(cells) != dialect.width:
            raise request.error(
                number,
                f"has {counted(len(cells), 'column')} where other lines have {dialect.width}: "
                f"{shown(line)}; correct it (a token, or a tag that marks no span, may hold a "
                "space only between tabs)",
            )
        elif cells == header:
            header = None if request.edition == 1 else header  # `cat` repeats it
        else:
            ended = gatherer.add(f"line {number}", cells)
        if ended:
            yield ended
    yield from filter(None, [gatherer.end()])


def _below_title(request: ReadRequest) -> ReadRequest:
    """A spreadsheet may have a title above its header."""
    top = list(itertools.islice(numbered_lines(request), conll_dialect.TITLE_LINES))
    for (number, line), mark in itertools.product(top, "\t;,"):
        cut = ConllDialect(mark, True).cells
        if mark in line and conll_dialect.names_columns(names := cut(line)):
            above = [one for at, one in top if at < number and is_filled(one) and one[0] != "#"]
            if not above or any(
                len(cut(one)) == len(names) and mark in one.rstrip(mark) for one in above
            ):
                break
            if not above[0].startswith("sep="):
                request.warn(f"{request.name}: skipped {shown(above[0])} above the table")
            return request.with_options(skip_rows=number - 1)
    return request


def _starts_with_header(rows: list[list[str]], request: ReadRequest, dialect: ConllDialect) -> bool:
    cells = rows[0]
    names, options = NameIndex(cells), request.options
    tokens = [*roles.TOKEN_NAMES, *filter(None, [options.text_column])]
    tags = [*roles.TAG_NAMES, *filter(None, [options.label_column])]
    trained = request.trained_style.header
    if tuple(cells) == trained:
        return True
    if names.find(*tokens) and names.find(*(t for t in tags if roles.position(t) is None)):
        return True
    if request.edition == 1 and request.labelled:
        return False
    if dialect.span_column is not None:
        top, *below = (row[dialect.span_column] for row in rows)
        is_name = len(top) > 2 and not schemes.marks_spans([top])
        is_name = is_name and len(set(below)) > 1 and all(map(dialect.notation.fits, below))
        return bool(is_name or names.find(*tokens)) and not dialect.notation.fits(top)
    is_part = len(cells) > 1 and set(cells) <= set(trained)
    return is_part or conll_dialect.names_columns(cells)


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
        inherited = names_as_trained(request.trained, width, request.labelled)
        if inherited and (request.edition == 1 or _numbers_sentences(inherited, rows)):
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
    leading = _leading(list(zip(*rows, strict=True))[:-2], request.edition == 1)
    if tokens is None:
        tokens = len(leading) or int(tags == 0 and width > 1)
    special = dict([*enumerate(leading), (tags, "tags"), (tokens, "tokens")])
    return [special.get(at, f"column{at + 1}") for at in range(width)]


def _numbers_sentences(names: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """Whether the columns that would be sentence columns can be, and are not the tokens."""
    columns = (
        [row[names.index(name)] for row in rows] for name in token_rows.sentence_columns(names)
    )
    return all(
        len(set(one) - {""}) < 2 or token_rows.are_ids(one) or "".join(one).isdecimal()
        for one in columns
    )


def _leading(columns: Sequence[Sequence[str]], is_old: bool) -> list[str]:
    """Names for the columns before the tokens, which number documents, sentences or tokens."""
    names: list[str] = []
    for cells in columns[:1] if is_old else columns:
        if not is_old and token_rows.are_ids(cells):
            names = [*("doc_id" if one == "sentence_id" else one for one in names), "sentence_id"]
        elif all(map(str.isdecimal, cells)):
            names.append("position")
        else:
            break
    return [f"column{at + 1}" if name in names[at + 1 :] else name for at, name in enumerate(names)]


def names_as_trained(layout: Layout, width: int, labelled: bool) -> Sequence[str] | None:
    """A later file has the columns of the training file, or just those that the model takes."""
    label, inputs = layout.label_column, [column.name for column in layout.inputs]
    whole = list(layout.style.header) or [*inputs, label]
    choices = [whole, [*inputs, label], [inputs[0], label]]
    if not labelled:
        choices[1:1] = [[name for name in whole if name != label], inputs, inputs[:1]]
    return next((names for names in choices if len(names) == width), None)

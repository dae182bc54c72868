"""The names of a delimited file's columns, and the line at which its data starts."""

import dataclasses
from collections.abc import Collection, Sequence

from input_fns.errors import DataError
from input_fns.tables import decoding, dialect
from input_fns.tables.cells import is_missing
from input_fns.tables.chunk import Request, check_width
from input_fns.tables.dialect import Dialect, Row, is_number, matches
from input_fns.tables.names import LABEL_NAMES, counted, flag, listed, normalise, shown

UNNAMED = "unnamed"


@dataclasses.dataclass(frozen=True)
class Header:
    names: list[str]
    data_line: int
    row: Row | None = None  # None where the file has no header


def known_names(request: Request) -> set[str]:
    """The normalised names that a header may be expected to hold."""
    options = request.options
    roles = [options.label_column, options.text_column, options.pair_column, options.id_column]
    names = [*roles, *options.ignore_columns, *options.column_names, *options.column_types]
    names += [*LABEL_NAMES, *request.memo.get("header", ())]
    if request.trained:
        names += [request.trained.label_column, *request.memo.get("sources", ())]
        names += [column.name for column in request.trained.inputs]
        if request.trained.inputs[0].kind == "text":
            names += ["text", "text_pair"]
    return {normalise(name) for name in names if name}


def find_row(request: Request, table: Dialect, known: Collection[str]) -> Row | None:
    """The row that holds expected names, provided that no row of data comes before it."""
    best, most, after_data, previous = None, 0, False, 0
    width = table.width
    for index, row in enumerate(table.rows):
        count = matches(row, known)
        if after_data and row.line == previous + 1 and count < max(2, width / 2):
            count = 0
        if count > most and not _named_like_values(row, table.rows[index + 1 :], known):
            if request.options.column_names and count <= len(row.cells) / 2 and count < 2:
                continue
            best, most = row, count
        if len(row.cells) == width and (
            len(set(row.cells) - {""}) == width or any(map(is_number, row.cells))
        ):
            if best:
                break
            after_data = True
        previous = row.last_line
    if best and sum(_is_full(row, width) for row in table.rows if row.line < best.line) > 10:
        return None
    return best


def _is_full(row: Row, width: int) -> bool:
    return len(row.cells) == width and row.filled > width / 2


def _named_like_values(row: Row, below: list[Row], known: Collection[str]) -> bool:
    """Whether the expected names in a row are just values, like a label that is `target`."""
    others = [other for other in below if len(other.cells) == len(row.cells)]
    others = [other for other in others if other.cells != row.cells]
    named = [index for index, cell in enumerate(row.cells) if normalise(cell) in known]
    if row.cells == [str(index) for index in range(len(row.cells))]:
        return False  # what pandas calls columns that have no names
    return len(row.cells) > 1 and all(
        any(other.cells[index] == row.cells[index] for other in others) for index in named
    )


def find(request: Request, table: Dialect, known: Collection[str]) -> Header:
    check_width(request.name, table.width)
    row = find_row(request, table, known)
    if row is None:
        width = table.width
        first = next(row for row in table.rows if len(row.cells) == width)
        names = given_names(request, table)
        if names:
            _check_headerless(request, table, first)
            # Only a line without any separator is certain not to be a row gone wrong.
            first = next(row for row in table.rows if len(row.cells) > 1 or row is first)
            _note_skipped(request, table, first)
            return Header(_distinct(request, names), first.line if width > 1 else 1)
        row = next((row for row in table.rows if _is_full(row, width)), first)
        if _looks_like_data(row, table):
            raise request.error(
                row.line,
                "holds data, not column names; name the columns in their order, "
                f"such as {flag('column_names', ','.join(_suggested_names(request, table)))}",
            )
    _note_skipped(request, table, row)
    return Header(_distinct(request, _fit(row, table)), row.last_line + 1, row)


def given_names(request: Request, table: Dialect) -> list[str]:
    """The names from --column_names, or from training where they fit, with or without the label."""
    typed = request.options.column_names
    names = [name.strip() for name in typed or request.memo.get("column_names", ())]
    if not names:
        return []
    width = table.width
    ends_blank = not any(row.cells[-1] for row in table.rows if len(row.cells) == width)
    if width == len(names) + 1 and ends_blank:
        return [*names, ""]
    if width == len(names):
        return names
    if request.trained and not request.labelled:
        label = normalise(request.options.label_column or request.trained.label_column)
        unlabelled = [name for name in names if normalise(name) != label]
        if width == len(unlabelled):
            return unlabelled
    origin = "--column_names gives" if typed else "the training data had"
    raise DataError(
        f"{request.name}: its rows have {counted(width, 'cell')}, but {origin} "
        f"{counted(len(names), 'column')} ({listed(names)}); check --column_names and --delimiter"
    )


def _fit(header: Row, table: Dialect) -> list[str]:
    """Allows for a separator that ends only the header or only the rows, and for R's row names."""
    names = list(header.cells)
    below = [row.cells for row in table.rows if row.line > header.line]
    widths = {len(cells) for cells in below}
    if len(widths) != 1:
        return names
    (width,) = widths
    if width < len(names) and not any(names[width:]):
        return names[:width]
    if width > len(names) and not any(any(cells[len(names) :]) for cells in below):
        return names + [""] * (width - len(names))
    if width == len(names) + 1 and [c[0] for c in below] == [str(n + 1) for n in range(len(below))]:
        return ["", *names] if len(below) > 2 and len(names) > 2 else names
    return names


def _distinct(request: Request, cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for index, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"{UNNAMED}_{index}"
        if name in names:
            request.warn(
                f"{request.name}: several columns are named {shown(name)}; "
                f"column {index} is read as {shown(f'{name}_{index}')}"
            )
        while name in names:
            name = f"{name}_{index}"
        names[name] = None
    return list(names)


def _columns_below(row: Row, table: Dialect) -> list[tuple[str, ...]]:
    below = [r.cells for r in table.rows if r.line > row.line and len(r.cells) == len(row.cells)]
    return list(zip(*below, strict=True)) or [()] * len(row.cells)


def _is_numeric(column: Sequence[str]) -> bool:
    return sum(map(is_number, column[:20])) > len(column[:20]) / 2


def _looks_like_data(row: Row, table: Dialect) -> bool:
    pairs = list(zip(row.cells, _columns_below(row, table), strict=True))
    if any(cell[:1].isalpha() and len(cell) > 3 and _is_numeric(below) for cell, below in pairs):
        return False
    return any(
        is_number(cell) or (cell and cell in below) or len(cell.split()) > 6
        for cell, below in pairs
    )


def _check_headerless(request: Request, table: Dialect, first: Row) -> None:
    pairs = zip(first.cells, _columns_below(first, table), strict=True)
    over_numbers = [cell for cell, below in pairs if _is_numeric(below)]
    words = [cell for cell in over_numbers if cell[:1].isalpha() and not is_missing(cell)]
    if words and words == over_numbers and request.options.skip_rows is None:
        raise request.error(
            first.line,
            f"looks like a header, but not with the expected names ({listed(first.cells, 5)}); "
            f"pass --skip_rows={first.last_line} to leave it out, or --skip_rows=0 if it is data",
        )


def _suggested_names(request: Request, table: Dialect) -> list[str]:
    width = table.width
    trained = list(request.memo.get("header", ()))
    if request.trained:
        unlabelled = [name for name in trained if name != request.trained.label_column]
        for names in (trained, unlabelled):
            if len(names) == width:
                return names
    columns = list(zip(*(row.cells for row in table.rows if len(row.cells) == width), strict=True))
    names = [f"c{index + 1}" for index in range(width)]
    texts = [i for i, cells in enumerate(columns) if " ".join(cells).count(" ") > 3 * len(cells)]
    for index, name in zip(texts, ("text", "text_pair"), strict=False):
        names[index] = name
    # Labels come last or first, and repeat.
    distinct = [len(set(cells)) for cells in columns]
    last_will_do = distinct[-1] <= max(distinct[0], len(columns[-1]) / 10)
    names[-1 if last_will_do else 0] = request.options.label_column or "label"
    return names


def _note_skipped(request: Request, table: Dialect, first: Row) -> None:
    above = [row for row in table.rows if row.line < first.line]
    if above and not above[0].cells[0].startswith("sep="):
        lines = f"line {above[0].line}"
        if len(above) > 1:
            lines = f"lines {above[0].line} to {above[-1].last_line}"
        request.warn(
            f"{request.name}: skipped {lines} above the table, "
            f"starting {shown(next(filter(None, above[0].cells)))}"
        )


def warn_of_skipped_data(request: Request, table: Dialect, header: Header) -> None:
    """One --skip_rows serves the training and the evaluation file, and may suit only one."""
    skip = request.options.skip_rows
    if not skip or header.row or len(header.names) < 2:
        return
    whole = dataclasses.replace(request.options, skip_rows=None)
    head = decoding.head(dataclasses.replace(request, options=whole))
    top = dialect.parse(head, table.delimiter)
    for row in top.rows:
        if row.line <= skip and len(row.cells) == table.width and _looks_like_data(row, top):
            request.warn(
                f"{request.name}, line {row.line}: looks like a row of data, but "
                f"--skip_rows={skip} leaves it out; a title above a table is skipped without it"
            )
            return

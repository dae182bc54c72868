"""The names of a delimited file's columns, and the line at which its data starts."""

import dataclasses
from collections.abc import Collection, Sequence

from input_fns.sources.names import LABEL_NAMES, flag, normalise, shown
from input_fns.sources.tables import headerless
from input_fns.sources.tables.chunk import ReadRequest, check_width
from input_fns.sources.tables.dialect import CsvDialect, Row, is_number, matches

UNNAMED = "unnamed"


@dataclasses.dataclass(frozen=True)
class Header:
    names: list[str]
    data_line: int
    row: Row | None = None  # None where the file has no header


def known_names(request: ReadRequest) -> set[str]:
    """The normalised names that a header may be expected to hold."""
    options = request.options
    roles = [*options.named_labels, *options.named_texts, options.id_column]
    names = [*roles, *options.ignore_columns, *options.column_names, *options.column_types]
    names += [*LABEL_NAMES, "text", *request.trained_style.header]
    if request.trained:
        names += [
            *request.trained.split_columns,
            *(c.name for c in request.trained.label_columns()),
        ]
        names += [column.name for column in request.trained.inputs]
        if request.trained.inputs[0].kind == "text":
            names.append("text_pair")
    return {normalise(name) for name in names if name}


def find_row(request: ReadRequest, table: CsvDialect, known: Collection[str]) -> Row | None:
    """The row that holds expected names, provided that no row of data comes before it."""
    best, most, after_data, previous = None, 0, False, 0
    width = table.width
    for index, row in enumerate(table.rows):
        count = matches(row, known)
        if after_data and row.line == previous + 1 and count < max(2, width / 2):
            count = 0
        if count == 1 and _may_be_data(request, row, table):
            count = 0
        wider = best and count == most and len(best.cells) < len(row.cells) == width
        if (count > most or wider) and not _named_like_values(row, table.rows[index + 1 :], known):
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


def _may_be_data(request: ReadRequest, row: Row, table: CsvDialect) -> bool:
    """Where a file needs no header, one expected name in a row may be a text or a category."""
    names = request.options.column_names or request.trained_style.column_names
    if not names or len(row.cells) == 1 == table.width:
        return False
    label = headerless.label_index(request, names)
    if label is not None and len(names) == len(row.cells):
        if normalise(row.cells[label]) == normalise(names[label]):
            return False
        if request.trained and row.cells[label] in request.trained.label_counts:
            return True
    return bool(request.options.column_names) or row is not table.rows[0] or len(row.cells) > 3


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


def find(request: ReadRequest, table: CsvDialect, known: Collection[str]) -> Header:
    check_width(request.name, table.width)
    row = find_row(request, table, known)
    if row is None:
        width = table.width
        first = next(row for row in table.rows if len(row.cells) == width)
        names = headerless.given_names(request, table)
        if names:
            first = headerless.first_data_row(request, table, first)
            headerless.check_first_row(request, table, first, names)
            _note_skipped(request, table, first)
            return Header(_distinct(request, names), first.line if width > 1 else 1)
        row = next((row for row in table.rows if _is_full(row, width)), first)
        if headerless.looks_like_data(row, table):
            skipped = "check --skip_rows, or " if request.options.skip_rows else ""
            suggested = ",".join(headerless.suggested_names(request, table))
            raise request.error(
                row.line,
                f"holds data, not column names; {skipped}name the columns in their order, "
                f"such as {flag('column_names', suggested)}",
            )
    _note_skipped(request, table, row)
    names, typed = _fit(row, table), request.options.column_names
    if len(typed) == len(names) and matches(row, set(map(normalise, typed))) < len(typed):
        names = list(typed)  # the flag renames the header's columns
    return Header(_distinct(request, names), row.last_line + 1, row)


def _fit(header: Row, table: CsvDialect) -> list[str]:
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


def _distinct(request: ReadRequest, cells: Sequence[str]) -> list[str]:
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


def _note_skipped(request: ReadRequest, table: CsvDialect, first: Row) -> None:
    above = [row for row in table.rows if row.line < first.line]
    if above and not above[0].cells[0].startswith("sep="):
        lines = f"line {above[0].line}"
        if len(above) > 1:
            lines = f"lines {above[0].line} to {above[-1].last_line}"
        request.warn(
            f"{request.name}: skipped {lines} above the table, "
            f"starting {shown(next(filter(None, above[0].cells)))}"
        )

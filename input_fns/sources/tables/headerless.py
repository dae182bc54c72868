"""Files without a header: recognising them, naming their columns, and losing no first row."""

from collections.abc import Sequence

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, NameIndex, counted, listed, normalise, shown
from input_fns.sources.tables import decoding, dialect
from input_fns.sources.tables.cells import is_missing
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.dialect import CsvDialect, Row, is_number


def given_names(request: ReadRequest, table: CsvDialect) -> list[str]:
    """The names from --column_names, or from training where they fit, with or without the label."""
    typed = request.options.column_names
    names = [name.strip() for name in typed or request.trained_style.column_names]
    if not names:
        return []
    width = table.width
    ends_blank = not any(row.cells[-1] for row in table.rows if len(row.cells) == width)
    if width == len(names) + 1 and ends_blank:
        return [*names, ""]
    if width == len(names):
        return names
    if request.trained and not request.labelled:
        unlabelled = without_labels(request, names)
        if width == len(unlabelled):
            return unlabelled
    origin = "--column_names gives" if typed else "the training data had"
    raise DataError(
        f"{request.name}: its rows have {counted(width, 'cell')}, but {origin} "
        f"{counted(len(names), 'column')} ({listed(names)}); check --column_names and --delimiter"
    )


def first_data_row(request: ReadRequest, table: CsvDialect, first_even: Row) -> Row:
    """In a file without a header, only what cannot be a row gone wrong is taken for a title."""
    above = [row for row in table.rows if row.line < first_even.line]
    if any(1 < len(row.cells) < table.width for row in above):
        raise request.error(
            above[0].line,
            f"is not a row of {counted(table.width, 'cell')} ({shown(above[0].cells[0])}); "
            f"if the table starts at line {first_even.line}, "
            f"pass --skip_rows={first_even.line - 1}",
        )
    first = next((row for row in above if len(row.cells) > 1), first_even)
    below = next((row for row in table.rows if row.line > first.line), None)
    # A spreadsheet pads its title with separators, and leaves a blank row under it.
    padded_title = first.filled == 1 < table.width and " " in first.cells[0] and request.labelled
    return below if padded_title and below and below.line > first.last_line + 1 else first


def _columns_below(row: Row, table: CsvDialect) -> list[tuple[str, ...]]:
    below = [r.cells for r in table.rows if r.line > row.line and len(r.cells) == len(row.cells)]
    return list(zip(*below, strict=True)) or [()] * len(row.cells)


def _is_numeric(column: Sequence[str]) -> bool:
    return sum(map(is_number, column[:20])) > len(column[:20]) / 2


def looks_like_data(row: Row, table: CsvDialect) -> bool:
    pairs = list(zip(row.cells, _columns_below(row, table), strict=True))
    if any(cell[:1].isalpha() and len(cell) > 3 and _is_numeric(below) for cell, below in pairs):
        return False
    return any(
        is_number(cell) or (cell and cell in below) or len(cell.split()) > 6
        for cell, below in pairs
    )


def check_first_row(request: ReadRequest, table: CsvDialect, first: Row, names: list[str]) -> None:
    columns = _columns_below(first, table)
    over_numbers = [c for c, below in zip(first.cells, columns, strict=True) if _is_numeric(below)]
    words = [cell for cell in over_numbers if cell[:1].isalpha() and not is_missing(cell)]
    is_header = bool(words) and words == over_numbers
    label = label_index(request, names)
    if not over_numbers and label is not None and len(columns) == len(names):
        # A word found once above a column of a few labels, in a row of short cells.
        labels = columns[label]
        lone = first.cells[label] not in labels and len(set(labels)) < len(labels) / 10
        known = request.trained and first.cells[label] in request.trained.label_counts
        terse = all(1 <= len(cell.split()) <= 2 for cell in first.cells)
        is_header = lone and terse and not known and not looks_like_data(first, table)
    if is_header and request.options.skip_rows is None:
        raise request.error(
            first.line,
            f"looks like a header, but not with the expected names ({listed(first.cells, 5)}); "
            f"pass --skip_rows={first.last_line} to leave it out, or --skip_rows=0 if it is data",
        )


def _label_names(request: ReadRequest) -> Sequence[str]:
    trained = request.trained.label_columns() if request.trained else ()
    return request.options.named_labels or [column.name for column in trained if column.name]


def without_labels(request: ReadRequest, names: Sequence[str]) -> list[str]:
    labels = set(map(normalise, _label_names(request)))
    return [name for name in names if normalise(name) not in labels]


def label_index(request: ReadRequest, names: Sequence[str]) -> int | None:
    found = NameIndex(names).find(*_label_names(request)[:1] or LABEL_NAMES)
    return None if found is None else names.index(found)


def suggested_names(request: ReadRequest, table: CsvDialect) -> list[str]:
    width = table.width
    trained = list(request.trained_style.header)
    if request.trained:
        for names in (trained, without_labels(request, trained)):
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


def warn_of_skipped_data(request: ReadRequest, table: CsvDialect) -> None:
    """One --skip_rows serves the training and the evaluation file, and may suit only one."""
    skip = request.options.skip_rows
    if not skip or table.width < 2:
        return
    top = dialect.parse(decoding.head(request.with_options(skip_rows=None)), table.delimiter)
    for row in top.rows:
        if row.line <= skip and len(row.cells) == table.width and looks_like_data(row, top):
            request.warn(
                f"{request.name}, line {row.line}: looks like a row of data, but "
                f"--skip_rows={skip} leaves it out; a title above a table is skipped without it"
            )
            return

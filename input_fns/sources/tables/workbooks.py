"""Excel and OpenDocument workbooks. A sheet is saved as CSV in the cache, and read as that."""

import csv
import dataclasses
import datetime
import functools
import io
import os
import re
import zipfile
import zlib
from typing import Any
from xml.etree import ElementTree

from input_fns import compression, files
from input_fns.errors import DataError
from input_fns.sources import splits
from input_fns.sources.names import NameIndex, flag, listed, shown
from input_fns.sources.source import Part
from input_fns.sources.tables import decoding, dialect, header, limits
from input_fns.sources.tables.chunk import CELL_BREAK, ReadRequest
from input_fns.store.conversion import converted

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SUMMARY_ROWS = 12  # a sheet with fewer may be a cover or a summary
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_FAULTS = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError)
_LINE_BREAK = re.compile(r"\r\n|[\r\n]")


def is_one(start: bytes) -> bool:
    """Of a file that is known to be no archive."""
    return start.startswith((_ZIP, _COMPOUND_FILE))


def sheet(request: ReadRequest, part: Part) -> ReadRequest:
    """The request for the sheet that --sheet names, or else for the likeliest one."""
    options = dataclasses.replace(
        request.options, delimiter=",", encoding="utf-8", decimal=request.options.decimal or "."
    )
    # One --sheet serves both --data and --eval_data, whose workbook may have only one.
    is_shared = part == "validation"
    key = ["workbook", options.sheet, options.decimal, is_shared and bool(options.sheet)]
    save = functools.partial(_save_sheets, request, is_shared)
    folder, names = converted(request.path, request.name, key, save)
    sheets = {}
    for index, name in enumerate(names):
        path = os.path.join(folder, f"{index}.csv")
        sheets[name] = dataclasses.replace(
            request,
            path=path,
            name=f"{request.name}, sheet {shown(name)}",
            start=decoding.read_start(path, request.name),
            options=options,
            sheet=name,
        )
    if not sheets:
        which = f"its sheet {shown(options.sheet)} is" if options.sheet else "its sheets are"
        raise DataError(f"{request.name}: {which} empty")
    chosen = _likeliest(sheets, request, part)
    if others := [name for name in sheets if name != chosen]:
        request.warn(
            f"{request.name}: reading the sheet {shown(chosen)}, and not {listed(others, 5)}; to "
            f"choose another, pass {flag('sheet', others[0])}"
        )
    return sheets[chosen]


def _likeliest(sheets: dict[str, ReadRequest], request: ReadRequest, part: Part) -> str:
    # A run that resumes must choose as it did before it had a layout.
    trained = None if part == "train" else request.trained
    request = dataclasses.replace(request, trained=trained)
    known = header.known_names(request)
    is_kept = dict(zip(sheets, splits.choose([(name,) for name in sheets], part).kept, strict=True))

    def merit(name: str) -> tuple[bool, int, bool, int]:
        table = dialect.parse(decoding.head(sheets[name]), ",")
        row = header.find_row(request, table, known)
        matches = dialect.matches(row, known) if row else 0
        is_trained = bool(trained and trained.style.sheet == name)
        return is_kept[name], matches, is_trained, min(len(table.rows), _SUMMARY_ROWS)

    return max(sheets, key=merit)


def _save_sheets(request: ReadRequest, is_shared: bool, directory: str) -> list[str]:
    """The names of the sheets that may be meant and are not empty."""
    try:
        import python_calamine as calamine
    except ImportError as error:
        cause = "reading a workbook needs Python 3.11 or later; save it as CSV"
        raise DataError(f"{request.name}: {cause}") from error

    saved: list[str] = []
    is_ods = b"vnd.oasis.opendocument" in request.start[:200] or request.suffix == ".ods"
    try:
        with files.open_raw(request.path) as file:
            _check_size(request, file)
            book = calamine.load_workbook(file)
        ods_merges = _ods_merges(request.path) if is_ods else {}
        is_alone = is_shared and len(book.sheet_names) == 1
        for name in book.sheet_names if is_alone else _wanted_sheets(request, book):
            found = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            if found.height * found.width > limits.SHEET_CELLS:
                raise DataError(
                    f"{request.name}: its sheet {shown(name)} spans {found.height:,} rows and "
                    f"{found.width:,} columns, over the limit of {limits.SHEET_CELLS:,} cells; "
                    "clear any stray cell far from the table, or save it as CSV"
                )
            if found.start is not None:
                merges = ods_merges.get(name, []) if is_ods else found.merged_cell_ranges
                _save(request, found, merges, os.path.join(directory, f"{len(saved)}.csv"))
                saved.append(name)
    except calamine.PasswordError as error:
        raise DataError(f"{request.name}: has a password; save it without one") from error
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # Rust's, which cannot be imported
        if not (is_panic or isinstance(error, (calamine.CalamineError, *_FAULTS))):
            raise
        cause = f"cannot be read as a workbook ({' '.join(str(error).split())[:200]})"
        raise DataError(f"{request.name}: {cause}; save the table as CSV") from error
    return saved


def _ods_merges(path: str) -> dict[str, list[Any]]:
    """By sheet, the ends of the cells that span rows, which the library gives only for Excel."""
    with files.open_raw(path) as file:
        content = zipfile.ZipFile(file).read("content.xml")
    merges: dict[str, list[Any]] = {}
    if not re.search(rb'number-rows-spanned="(?!1")', content):
        return merges
    found, top = [], 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag == f"{_ODS}table-row":
            left = 0
            for cell in element:
                if (rows := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    found.append(((top, left), (top + rows - 1, left)))
                left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            top += int(element.get(f"{_ODS}number-rows-repeated", 1))
            element.clear()
        elif element.tag == f"{_ODS}table":
            merges[element.attrib[f"{_ODS}name"]], found, top = found, [], 0
    return merges


def _check_size(request: ReadRequest, file: Any) -> None:
    """A workbook is read whole."""
    size = packed = files.size(request.path)
    if request.start.startswith(_ZIP):
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        file.seek(0)
    compression.check_size(request.name, size, packed, "save it as CSV")
    if size > limits.WORKBOOK_BYTES:
        cause = f"unpacks to more than the limit of {limits.WORKBOOK_BYTES >> 20:,} MiB"
        raise DataError(f"{request.name}: {cause}; save it as CSV")


def _wanted_sheets(request: ReadRequest, book: Any) -> list[str]:
    names, wanted = book.sheet_names, request.options.sheet
    if wanted is None:
        shown_ones = (one for one in book.sheets_metadata if str(one.visible).endswith(".Visible"))
        return [one.name for one in shown_ones if str(one.typ).endswith(".WorkSheet")]
    if name := NameIndex(names).find(wanted):
        return [name]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise DataError(
        f"{request.name}: has no sheet {shown(wanted)}; --sheet takes a name, or a number from 1, "
        f"and the sheets are {listed(names)}"
    )


def _save(request: ReadRequest, found: Any, merges: list[Any], path: str) -> None:
    """A row takes one line, so that messages give the sheet's own numbers."""
    left = found.start[1]
    # Cells that are merged down a column show one value for all of their rows.
    merged = {(a[0], a[1] - left): b[0] for a, b in merges if b[0] > a[0]}
    tops = {top for top, _ in merged}
    held: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in enumerate(found.iter_rows()):
            held = {column: one for column, one in held.items() if one[0] >= number}
            for column, (_, value) in held.items():
                row[column] = value
            for column in range(len(row)) if number in tops else ():
                if last := merged.get((number, column)):
                    held[column] = last, row[column]
            writer.writerow([_spelt(value, request.options.decimal or ".") for value in row])


def _spelt(value: object, decimal: str) -> str:
    if isinstance(value, str):
        return _LINE_BREAK.sub(CELL_BREAK, value)
    if isinstance(value, float):  # with the 15 digits that a spreadsheet shows
        return str(int(value)) if value.is_integer() else f"{value:.15g}".replace(".", decimal)
    if isinstance(value, datetime.timedelta):
        return str(value // datetime.timedelta(microseconds=1))
    return str(value).upper() if isinstance(value, bool) else str(value)

import datetime
import random

import openpyxl
import pytest
import xlwt
from odf import opendocument, table, text

from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import limits
from input_fns.sources.tables.source import open_table
from tests.input_fns.sources.tables.reading import ONE_INPUT, collect, later, save, train

pytest.importorskip("python_calamine", reason="workbooks need Python 3.11")

ROWS = [["size", "zip", "label"], [1.125, "02116", 1], [None, "Zürich", 0], [0.1 + 0.2, "x, y", 1]]
EXPECTED = {"size": [1.125, None, 0.3], "zip": ["02116", "Zürich", "x, y"], "y": ["1", "0", "1"]}


def xlsx(path, merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def xls(path, **sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                sheet.write(y, x, value)
    book.save(path)
    return path


def ods(path, **sheets):
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for row in rows:
            sheet.addElement(line := table.TableRow())
            for value in row or [None]:
                kind = {"valuetype": "float", "value": value}
                kind = {"valuetype": "string"} if isinstance(value, str) else kind
                line.addElement(cell := table.TableCell(**({} if value is None else kind)))
                cell.addElement(text.P(text="" if value is None else value))
    book.save(str(path))
    return path


@pytest.mark.parametrize("write", [xlsx, xls, ods])
@pytest.mark.parametrize("above", [[], [[], [None, "Sales in 2024"], []]])
def test_a_sheet_gives_its_rows_wherever_the_table_starts(tmp_path, write, above):
    rows = [*above, *([None] * len(above[:1]) + row for row in ROWS)]
    layout, columns = train(path := write(tmp_path / "book", Sales=rows, Empty=[]))
    assert columns == later(path, layout, labelled=True) == EXPECTED


def test_dates_and_merged_cells_are_read_as_they_are_shown(tmp_path):
    rows = [[], [None, "day", "region", "label"]]
    rows += [[None, datetime.date(2024, 2, n), None, n % 2] for n in (1, 2, 3)]
    rows[2][2] = "north"
    _, columns = train(xlsx(tmp_path / "a.xlsx", merged=["C3:C4"], Sales=rows))
    assert (columns["day.day"], columns["region"]) == ([1, 2, 3], ["north", "north", ""])


def test_cells_are_merged_in_an_open_document_too(tmp_path):
    path = ods(tmp_path / "a.ods", Empty=[], Sales=[[], *([None, *row] for row in ROWS)])
    book = opendocument.load(str(path))
    book.spreadsheet.getElementsByType(table.TableRow)[2].childNodes[1].setAttribute(
        "numberrowsspanned", 2
    )
    book.save(str(path))
    assert train(path)[1]["size"] == [1.125, 1.125, 0.3]


def test_a_cell_keeps_its_lines_and_a_message_gives_the_sheets_row(tmp_path):
    rows = [[], ["text", "label"], ['two\n"lines"', "a"], ["no label"], ["last", "b"]]
    layout, columns = train(xlsx(tmp_path / "a.xlsx", Notes=rows), ONE_INPUT)
    assert columns["text"] == ['two\n"lines"', "last"]
    assert "a.xlsx, sheet 'Notes', row 4: has no label" in layout.warnings[0]


def test_the_sheet_with_the_table_is_chosen_aloud_unless_one_is_named(tmp_path):
    other = [ROWS[0], [7, "a", 0], [8, "b", 1]]
    sheets = {"About": [["Made by us"]], "Old": other, "Sales": ROWS, "Later": other}
    path = xlsx(tmp_path / "a.xlsx", hidden=["Old"], **sheets)
    layout, columns = train(path)
    assert columns == EXPECTED
    assert "reading the sheet 'Sales', and not 'About', 'Later'" in layout.warnings[0]
    for name in ("later", "4"):
        layout, columns = train(path, sheet=name)
        assert columns["size"] == later(path, layout)["size"] == [7, 8]
    with pytest.raises(DataError, match=r"has no sheet 'Sale'.*'About', 'Old', 'Sales', 'Later'"):
        train(path, sheet="Sale")


@pytest.mark.parametrize(
    "first",
    [
        [["label", "mean"], [0, 0.5], [1, 0.7]],
        [["name", "use"], *([n, "?"] for n in [*"abcdefghijklm", "label"])],
    ],
)
def test_a_summary_or_a_list_of_the_columns_is_not_the_table(tmp_path, first):
    assert train(xlsx(tmp_path / "a.xlsx", First=first, Sales=ROWS))[1] == EXPECTED


def test_the_only_sheet_of_eval_data_need_not_have_the_name_of_trainings(tmp_path):
    layout, _ = train(xlsx(tmp_path / "a.xlsx", Sales=ROWS), sheet="Sales")
    path, options = xlsx(tmp_path / "b.xlsx", Sheet1=ROWS), ReaderOptions(sheet="Sales")
    source = open_table(str(path), options, part="validation")
    assert collect(source.read(layout, labelled=True)) == EXPECTED


def test_sheets_that_are_splits_serve_their_own_part(tmp_path):
    path = xlsx(tmp_path / "a.xlsx", Test=[ROWS[0], [7, "a", 0]], Train=ROWS)
    layout, columns = train(path)
    assert (columns, later(path, layout)["size"]) == (EXPECTED, [7])


@pytest.mark.parametrize(
    ("limit", "cause"), [("SHEET_CELLS", "spans 4 rows"), ("WORKBOOK_BYTES", "unpacks")]
)
def test_a_workbook_past_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(DataError, match=f"{cause}.*limit"):
        train(xlsx(tmp_path / "a.xlsx", **{limit: ROWS}))


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_damage_gives_rows_or_a_data_error(tmp_path, write):
    rng, content = random.Random(0), write(tmp_path / "book", Sales=ROWS).read_bytes()
    refused = 0
    for _ in range(20):
        at = rng.randrange(len(content))
        try:
            train(save(tmp_path, content[:at] + rng.randbytes(8) + content[at + 8 :], "book"))
        except DataError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused


def test_a_web_page_that_is_named_xls_is_refused_as_that(tmp_path):
    with pytest.raises(DataError, match="is an HTML or XML page"):
        train(save(tmp_path, "<table><tr><td>label</td></tr></table>", "export.xls"))

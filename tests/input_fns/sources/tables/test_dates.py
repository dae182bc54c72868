import datetime

import pytest

from input_fns.errors import DataError
from input_fns.sources.tables import limits
from tests.input_fns.sources.tables.reading import as_edition_1, kinds, later, save, table, train

START = datetime.datetime(1998, 11, 2, 0, 5)
TIMES = [START + datetime.timedelta(days=59 * n, hours=n % 24) for n in range(30)]
PARTS = ("year", "month", "day", "weekday", "hour")


def parts(columns):
    return list(zip(*(columns[f"on.{p}"] for p in PARTS if f"on.{p}" in columns), strict=True))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d %Y"),
        *("%m/%d/%y", "%d/%m/%y", "%y-%m-%d", "%d.%m.%y", "%m.%d.%Y", "%d-%b-%y", "%Y%m%d"),
        *("%m/%d/%y %H:%M", "%m/%d/%y %I:%M\u202f%p", "%A, %B %d, %Y", "%Y年%m月%d日", "%d%b%Y"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y", "%d/%b/%Y:%H:%M:%S -0700"),
        *("%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S", "%d. %m. %Y", "%Y-%m", "%m/%Y", "%b-%y", "%B %Y"),
    ],
)
def test_dates_become_their_parts(tmp_path, form):
    count = 5 if "%M" in form else 4 if "%d" in form else 2
    expected = [(t.year, t.month, t.day, t.weekday(), t.hour)[:count] for t in TIMES]
    layout, columns = train(table(tmp_path, on=[time.strftime(form) for time in TIMES]))
    assert parts(columns) == expected
    assert parts(later(table(tmp_path, on=[START.strftime(form)]), layout)) == expected[:1]


def test_months_are_read_in_other_languages(tmp_path):
    on = ["3. März 2024", "1er août 2024", "9 de enero de 2024", "June 2nd, 2024"]
    assert train(table(tmp_path, on=on))[1]["on.month"] == [3, 8, 1, 6]


def test_the_first_and_last_possible_days_are_dates(tmp_path):
    layout, columns = train(table(tmp_path, on=["9999-12-31", "0001-01-01", "0000-00-00"] * 3))
    assert parts(columns)[:3] == [(9999, 12, 31, 4), (1, 1, 1, 0), (None,) * 4]
    assert len(layout.warnings) == 1


@pytest.mark.parametrize(
    ("on", "order", "first"),
    [
        (["01/02/2024 1:30 PM", "03/04/2024 12:00 AM"], "mdy", (2024, 1, 2, 1, 13)),
        (["1/2/24", "3/4/24"], "dmy", (2024, 2, 1, 3)),
        (["24-01-31", "24-02-15"], "ymd", (2024, 1, 31, 2)),
        (["23-05-01", "24-02-01"], "ymd", (2023, 5, 1, 0)),
    ],
)
def test_an_ambiguous_date_is_never_guessed(tmp_path, on, order, first):
    path = table(tmp_path, x=[1, 2], on=on)
    layout, _ = train(path)
    assert kinds(layout) == {"x": "number"}
    assert f"--column_types=on=date_{order}" in layout.warnings[0]
    assert parts(train(path, column_types={"on": f"date_{order}"})[1])[0] == first
    layout, _ = train(table(tmp_path, on=["2024-01-31", "2024-02-01"]))
    with pytest.raises(DataError, match=r"line 2: .* may have the day"):
        later(table(tmp_path, on=on), layout)


def test_dates_in_two_orders_are_pointed_out(tmp_path, monkeypatch):
    on = ["1/2/24"] * 40 + ["25/1/24"] * 20
    layout, _ = train(table(tmp_path, x=[1, 2] * 3, on=["1/25/24", "25/1/24", "1/26/24"] * 2))
    assert "only 67% of its cells are dates in one order" in layout.warnings[0]
    layout, _ = train(table(tmp_path, on=["1/25/24", "1/26/24"]))
    monkeypatch.setattr(limits, "BLOCK_BYTES", 128)
    with pytest.raises(DataError, match="has the day first, but above"):
        later(table(tmp_path, on=on), layout)


def test_each_file_of_a_folder_may_have_its_own_order(tmp_path):
    save(tmp_path, "on,label\n25/1/2024,a\n3/2/2024,b\n", "a.csv")
    save(tmp_path, "on,label\n1/25/2024,a\n2/3/2024,b\n", "b.csv")
    assert train(tmp_path)[1]["on.month"] == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("season", ["2009-10", "2010-11"]),
        ("version", ["13.2.10", "14.1.12"]),
        ("campaign", ["Marketing 2024", "Decor 2023"]),
    ],
)
def test_what_only_resembles_a_date_is_a_category(tmp_path, name, cells):
    layout, _ = train(table(tmp_path, **{name: cells * 2}))
    assert (kinds(layout), layout.warnings) == ({name: "category"}, ())


def test_an_old_run_reads_only_the_dates_that_it_did(tmp_path):
    layout, _ = train(table(tmp_path, on=["1/25/2024", "1/26/2024"]))
    path = table(tmp_path, on=["1/2/2024", "1.2.2024", "3 Mar 2024", "1/25/24", "9999-12-31"])
    assert later(path, as_edition_1(layout))["on.month"] == [1, 2, 3, None, None]

"""The rules by which an export reads a cell give what the readers of files give."""

import datetime
import math

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from input_fns.features import raw_cells
from input_fns.sources.source import Column
from input_fns.sources.tables import cells, dates, numbers, rewrites

pytestmark = pytest.mark.both_versions

NUMBERS = [
    *("1", " -2.5 ", "+3", ".5", "5.", "1e-3", "1E5", "007", "0.1234567890123456789012345678901"),
    *("1,234.5", "1.234,5", "1,234", "1.234", "12,5", "1,234,567", "1.234.567", "1,23,456.5"),
    *("1 234", "1\xa0234,5", "1'234'567.5", "(12)", "12-", "−4", "$5", "-$5.5", "5 €", "7%"),
    *("USD 5", "5 EUR", "(USD 1,000.25)", "", " ", "?", "NA", "n/a", "None", "-", "#DIV/0!"),
    *("inf", "1e999", "1e39", "many", "1.2.3", "12 kg", "1 2", "true", "0x10", "1_000"),
]
DATES = [
    *("2024-01-31", "2024-01-31T13:05:00Z", " 2024/2/29 ", "2023-02-29", "20240131", "2024-13-01"),
    *("31/01/2024", "1/31/24", "01/02/2024", "03/03/2024", "31.01.24", "1.2.2024", "24-01-31"),
    *("31-Jan-24", "January 31st, 2024", "3. März 1999", "5 de enero de 2020", "31 Foo 2024"),
    *("2024-01", "Jan-24", "01/2024", "1/31/2024 12:30 AM", "1/31/2024 1:30 pm", "9999-12-31"),
    *(
        "Mon Jan  1 08:00:00 2024",
        "01JAN1960:10:00",
        "2024年1月31日",
        "",
        "NA",
        "0000-00-00",
        "soon",
    ),
]


def read(function, cell, *settings):
    """None for a cell that is refused as doubtful."""
    try:
        return function(tf.constant([cell]), *settings).numpy()[0]
    except tf.errors.InvalidArgumentError as error:
        assert f"the cell {cell} " in error.message
        return None


@pytest.mark.parametrize("decimal", [".", ",", None])
def test_numbers_are_read_as_in_a_file(decimal):
    rules = rewrites.of_numbers(Column("x", "number"), decimal)
    for cell in NUMBERS:
        parsed = numbers.read(pa.array([cell]), decimal)
        found, value = read(raw_cells.numbers, cell, rules), parsed.values[0]
        assert (found is None) == parsed.doubtful[0], cell
        if found is not None:
            expected = np.float32(value if abs(value) <= numbers.FLOAT32_MAX else math.nan)
            np.testing.assert_equal(found, expected, cell)


def test_true_and_false_are_numbers_only_where_training_had_0_and_1():
    rules = rewrites.of_numbers(Column("x", "number", categories=("0", "1")), ".")
    assert raw_cells.numbers(tf.constant(["True", "FALSCH"]), rules).numpy().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("order", "edition"), [("dmy", 2), ("mdy", 2), ("ymd", 2), (None, 2), ("dmy", 1)]
)
def test_dates_are_read_as_in_a_file(order, edition):
    rules = rewrites.of_dates(order, edition)
    for cell in DATES:
        parsed = dates.parse(cells.tidy(pa.array([cell])), order, edition)
        if order is None and parsed.is_short[0]:
            continue  # whether the year comes first depends on the rest of a file's column
        found = read(raw_cells.date_parts, cell, rules)
        assert (found is None) == parsed.doubtful[0], cell
        if found is not None:
            np.testing.assert_array_equal(found, parsed.parts[0], cell)


def test_weekdays_are_those_of_the_calendar():
    days = [datetime.date(1899, 12, 1) + datetime.timedelta(n) for n in range(0, 80_000, 13)]
    parts = raw_cells.date_parts(tf.constant(list(map(str, days))), rewrites.of_dates(None, 2))
    assert parts.numpy().tolist() == [[d.year, d.month, d.day, d.weekday(), 0] for d in days]


def test_lists_are_read_however_they_are_printed():
    spellings = [
        "[1, 2.5, null]",
        "(1,2.5,None)",
        "{1,2.5,NA}",
        "1;2.5;?",
        "array([1. , 2.5, nan])",
    ]
    found = raw_cells.list_items(tf.constant([*spellings, "", "NA"]), rewrites.of_lists("."), 3)
    np.testing.assert_array_equal(found, [[1, 2.5, math.nan]] * 5 + [[math.nan] * 3] * 2)
    assert read(raw_cells.list_items, "[1, 2]", rewrites.of_lists("."), 3) is None
    assert read(raw_cells.list_items, "1,5;2,5", rewrites.of_lists(","), 4) is None


def test_a_list_of_tokens_becomes_a_text():
    rules = rewrites.of_words(Column("x", "text", holds_lists=True))
    given = tf.constant(["['a', \"it's\"]", "{a,it's}", "a it's", "[]", "(1), 'b'"])
    assert raw_cells.rewritten(given, rules).numpy().tolist() == [b"a it's"] * 3 + [
        b"",
        b"(1), 'b'",
    ]

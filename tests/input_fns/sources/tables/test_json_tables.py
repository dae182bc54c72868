import json

import pytest

from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import ONE_INPUT, later, save, train

NAMES = ["size", "city", "label"]
CELLS = [[1.5, "Zürich", "yes"], [None, "Bern", "no"]]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in CELLS]
EXPECTED = {"size": [1.5, None], "city": ["Zürich", "Bern"], "y": ["yes", "no"]}
LAYOUTS = {
    "columns": {n: {"10": RECORDS[0][n], "2": RECORDS[1][n]} for n in NAMES},
    "columns under a named index": {n: {"b": RECORDS[0][n], "a": RECORDS[1][n]} for n in NAMES},
    "index": {"10": RECORDS[0], "2": RECORDS[1]},
    "named index": {"b": RECORDS[0], "a": RECORDS[1]},
    "split": {"columns": NAMES, "index": [10, 2], "data": CELLS},
    "table": {
        "schema": {"fields": [{"name": "index"}], "primaryKey": ["index"]},
        "data": [{"index": 7.5, **row} for row in RECORDS],
    },
    "lists": {name: [row[name] for row in RECORDS] for name in NAMES},
    "wrapped records": {"count": 2, "city": "all", "results": RECORDS},
    "records alone under a key": {"data": RECORDS},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", LAYOUTS)
def test_each_layout_gives_the_rows(tmp_path, form, indent):
    path = save(tmp_path, json.dumps(LAYOUTS[form], indent=indent), "data.json")
    layout, columns = train(path)
    assert columns == later(path, layout, labelled=True) == EXPECTED
    assert later(path, layout)["city"] == EXPECTED["city"]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "values"])
def test_what_pandas_writes_is_read(tmp_path, orient):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame(RECORDS, index=[5, 3]).to_json(path := tmp_path / "a.json", orient=orient)
    layout, columns = train(path, column_names=tuple(NAMES) if orient == "values" else ())
    assert columns == later(path, layout, labelled=True) == EXPECTED


@pytest.mark.parametrize(
    ("row", "wanted"),
    [
        ({"user": {"age": 3}, "item": {"price": 4}}, ()),
        ({"vector": [1, 2]}, ()),
        ({"wave": [1, 2]}, (ONE_INPUT,)),
        ({"text": ["two", "words"]}, (ONE_INPUT,)),
        ({"text": "words", "spans": [{"start": 0}, {"start": 1}]}, (ONE_INPUT,)),
    ],
)
def test_a_file_of_one_row_is_not_taken_for_a_table(tmp_path, row, wanted):
    lines = "".join(json.dumps({**row, "label": label}) + "\n" for label in "ab")
    layout, columns = train(save(tmp_path, lines), *wanted)
    found = later(save(tmp_path, json.dumps(row)), layout)
    assert found == {name: values[:1] for name, values in columns.items() if name != "y"}


@pytest.mark.parametrize(
    "table",
    [
        {"0": {"0": 1}, "1": {"0": 2}, "2": {"0": 3}},
        {"0": {"0": 1, "1": 2, "2": 3}},
        [[1, 2, 3]],
    ],
)
def test_a_row_to_predict_needs_no_label_and_its_columns_may_be_numbered(tmp_path, table):
    layout, _ = train(
        save(tmp_path, '[[4,5,6,"a"],[7,8,9,"b"]]', "a"), column_names=(*"012", "label")
    )
    assert later(save(tmp_path, json.dumps(table), "b"), layout) == {"0": [1], "1": [2], "2": [3]}


@pytest.mark.parametrize("test", [RECORDS, RECORDS[:1]])
def test_no_table_is_left_out_in_silence(tmp_path, test):
    with pytest.raises(DataError, match="several tables, under 'train', 'test'"):
        train(save(tmp_path, json.dumps({"train": RECORDS, "test": test})))


def test_a_later_date_may_be_in_pandas_milliseconds(tmp_path):
    layout, _ = train(save(tmp_path, "day,label\n2023-05-01,a\n2023-06-02,b\n"))
    found = later(save(tmp_path, '{"day": {"0": 1706716800000, "1": null}}', "a.json"), layout)
    assert [found[f"day.{part}"] for part in ("year", "day")] == [[2024, None], [31, None]]

import datetime

import numpy as np
import pyarrow as pa
import pytest

from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.memory import InMemory
from input_fns.sources.source import ReaderOptions
from tests.input_fns.sources.tables.reading import TABLE, collect
from tests.optional import Optional

pd = Optional("pandas")


def awkward_frame(count=60):
    random = np.random.default_rng(0)

    def some(*values):
        return [values[index] for index in random.integers(len(values), size=count)]

    days = pd.Timestamp("2024-01-31") + pd.to_timedelta(random.integers(99, size=count), "D")
    columns = {
        7: np.where(random.random(count) < 0.2, np.nan, random.normal(size=count)),
        "single": random.normal(size=count).astype(np.float32),
        "half": np.array(some(0.5, 1.25, 3), np.float16),
        "count": pd.array(some(1, 2, 30, None), "Int64"),
        "word": some("red", "green", None, np.nan),
        "level": pd.Categorical(some("low", "high", None), ["low", "unused", "high"]),
        "band": pd.cut(random.random(count), [0, 0.5, 1]),
        "flag": some(True, False),
        "maybe": some(True, False, None),
        "mixed": some(1, "two", 3.5, "four", None),
        "price": some("1,5", "22,25", "3,0"),
        "day": days.where(random.random(count) < 0.9),
        "moment": (days + pd.Timedelta(hours=5)).tz_localize("Europe/Oslo"),
        "date": some(datetime.date(2020, 2, 29), datetime.date(2021, 5, 1), None),
        "label": some("a", "b"),
    }
    return pd.DataFrame(columns, index=random.permutation(count))


def assert_same_rows(source, other, layout, labelled):
    (one,), (two,) = (list(each.read(layout, labelled=labelled)) for each in (source, other))
    assert one.labels == two.labels
    for column in layout.inputs:
        np.testing.assert_array_equal(one.inputs[column.name], two.inputs[column.name], column.name)


def test_a_data_frame_is_read_as_its_csv_is_for_training_and_for_predicting(tmp_path):
    frame, options = awkward_frame(), ReaderOptions()
    frame.to_csv(tmp_path / "rows.csv", index=False)
    file = open_source(str(tmp_path / "rows.csv"), options, TABLE, "train")
    layout, memory = file.survey(TABLE), InMemory.to_learn_from(frame, options, "data")
    assert set(layout.origins().values()) == set(map(str, frame.columns)) - {"label"}
    assert memory.survey(TABLE).inputs == layout.inputs
    assert_same_rows(memory, file, layout, labelled=True)
    frame["price"] = frame["price"].str.replace(",", ".")
    for rows in (frame, frame.to_dict("records")):
        assert_same_rows(InMemory(rows, {}), file, layout, labelled=False)


def test_lists_dicts_and_durations_are_read_as_parquet_has_them(tmp_path):
    rows = range(30)
    frame = pd.DataFrame(
        {
            "vector": [
                None if n == 3 else np.array([n % 4, np.nan if n == 5 else 2]) for n in rows
            ],
            "box": [{"side": n % 3, "colour": "rg"[n % 2]} for n in rows],
            "wait": [datetime.timedelta(minutes=n % 7) for n in rows],
            "label": [n % 2 for n in rows],
        }
    ).astype({"wait": "timedelta64[us]"})
    frame.to_parquet(tmp_path / "rows.parquet")
    file = open_source(str(tmp_path / "rows.parquet"), ReaderOptions(), TABLE, "train")
    layout = file.survey(TABLE)
    assert len(layout.inputs) == 5
    assert InMemory(frame, {}).survey(TABLE).inputs == layout.inputs
    for rows in (frame, frame.astype({"wait": "timedelta64[s]"}), frame.to_dict("records")):
        assert_same_rows(InMemory(rows, {}), file, layout, labelled=True)


@pytest.mark.parametrize(
    ("unit", "count", "year"), [("ns", 1_700_000_000_123_456_789, 2023), ("s", 2**38, 10680)]
)
def test_times_that_python_cannot_hold_are_read_from_arrow(unit, count, year):
    times = pa.array([count, 1], pa.timestamp(unit))
    waits = pa.array([1001, 2002], pa.duration("ns"))
    table = pa.table({"on": times, "wait": waits, "label": ["a", "b"]})
    layout = InMemory.to_learn_from(table, ReaderOptions(), "data").survey(TABLE)
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1, 2], times)], ["all"])
    renamed = table.rename_columns(["ON", "WAIT", "label"]).append_column("other", nested)
    for rows in (table, renamed):
        columns = collect(InMemory(rows, {}).read(layout, labelled=False))
        assert (columns["on.year"], columns["wait"]) == ([year, 1970], [1, 2])


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(DataError, match="data: has several columns named '1'"):
        InMemory.to_learn_from(pd.DataFrame([[1, 2]], columns=[1, "1"]), ReaderOptions(), "data")

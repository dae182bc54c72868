import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import as_edition_1, kinds, later, save, train

LABELS = {"label": ["a", "b"]}


def written(path, columns, metadata=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    described = {key: json.dumps(value) for key, value in (metadata or {}).items()}
    pq.write_table(pa.table(columns, metadata=described), path, **options)
    return path


@pytest.mark.both_versions
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_are_the_same_in_every_unit(tmp_path, unit):
    moments = [datetime.datetime(2024, 2, 29, 13), datetime.datetime(1969, 7, 20, 20)]
    clock = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    columns = {
        "at": pa.array(moments, pa.timestamp(unit)),
        "took": pa.array([datetime.timedelta(seconds=2), None], pa.duration(unit)),
        "clock": pa.array([datetime.time(9, 30), datetime.time(10)], clock),
    }
    _, found = train(written(tmp_path / "a", columns | LABELS))
    assert (found["at.year"], found["at.hour"]) == ([2024, 1969], [13, 20])
    assert (found["took"], found["clock"]) == ([2e6, None], ["09:30:00", "10:00:00"])


def test_sparks_timestamps_do_not_wrap_round(tmp_path):
    moments = [datetime.datetime(2500, 1, 2), datetime.datetime(1500, 3, 4)]
    path = written(tmp_path / "a", {"at": moments} | LABELS, use_deprecated_int96_timestamps=True)
    assert train(path)[1]["at.year"] == [2500, 1500]


def test_an_old_run_keeps_the_counts_of_its_durations(tmp_path):
    path = written(tmp_path / "a", {"took": pa.array([5, 7], pa.duration("ms"))} | LABELS)
    assert later(path, as_edition_1(train(path)[0])) == {"took": [5, 7]}


def test_hugging_faces_classes_have_their_names_and_minus_one_is_no_label(tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}
    columns = {"x": [1.5, 2.5, 3.5], "label": [1, -1, 0]}
    path = written(tmp_path / "a", columns, {"huggingface": {"info": {"features": features}}})
    layout, found = train(path)
    assert found == later(path, layout, labelled=True) == {"x": [1.5, 3.5], "y": ["pos", "neg"]}
    assert train(path, label_map={"0": "no", "1": "yes"})[1]["y"] == ["yes", "no"]
    numbered, _ = train(save(tmp_path, "x,label\n1.5,0\n2.5,1\n"))
    assert later(path, numbered, labelled=True)["y"] == ["1", "0"]


def test_classes_whose_names_are_numbers_are_read_alike_in_training_and_later(tmp_path):
    names = {"stars": ["1", "5"], "label": ["neg", "pos"]}
    features = {key: {"_type": "ClassLabel", "names": one} for key, one in names.items()}
    columns = {"stars": [0, 1], "label": [0, 1]}
    path = written(tmp_path / "a", columns, {"huggingface": {"info": {"features": features}}})
    flags = {"label_map": {"neg": "1", "pos": "0"}}
    layout, found = train(path, **flags)
    assert (
        found == later(path, layout, labelled=True, **flags) == {"stars": [1, 5], "y": ["1", "0"]}
    )


def test_lists_of_hugging_faces_classes_have_their_names(tmp_path):
    named = {"_type": "List", "feature": {"_type": "ClassLabel", "names": ["a", "b", "c"]}}
    metadata = {"huggingface": {"info": {"features": {"labels": named}}}}
    path = written(tmp_path / "a", {"x": [1.5, 2.5, 3], "labels": [[0, 2], None, [1]]}, metadata)
    assert train(path)[1]["y"] == [("a", "c"), (), ("b",)]


@pytest.mark.parametrize("name", ["__index_level_0__", "customer"])
def test_pandas_index_is_no_input_unless_a_flag_names_it(tmp_path, name):
    columns = {"x": [1.5, 2.5], name: [4, 4]} | LABELS
    path = written(tmp_path / "a", columns, {"pandas": {"index_columns": [name]}})
    assert kinds(train(path)[0]) == {"x": "number"}
    layout, _ = train(path, column_types={name: "number"})
    assert later(path, layout)[name] == [4, 4]


def delta_table(folder, *commits):
    for x, name in enumerate(["k=a b/old", "k=a b/new", "k=c/kept", "k=c/never committed"]):
        written(folder / f"{name}.parquet", {"x": [x, x + 0.5]} | LABELS)
    for version, actions in enumerate(commits):
        save(folder, "\n".join(map(json.dumps, actions)), f"_delta_log/{version:020}.json")


FIRST = [{"add": {"path": "k=a%20b/old.parquet"}}, {"add": {"path": "k=c/kept.parquet"}}]
SECOND = [{"remove": {"path": "k=a%20b/old.parquet"}}, {"add": {"path": "k=a%20b/new.parquet"}}]


@pytest.mark.parametrize("tail", ["", "*/*.parquet"])
def test_a_delta_table_is_the_files_that_its_log_keeps(tmp_path, tail):
    delta_table(tmp_path, FIRST, SECOND)
    assert train(tmp_path / tail)[1]["x"] == [1, 1.5, 2, 2.5]
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    with pytest.raises(DataError, match="Delta table whose log is damaged"):
        train(tmp_path / tail)
    checkpoint = {"add": [one["add"] for one in FIRST], "metaData": [None, None]}
    written(tmp_path / f"_delta_log/{0:020}.checkpoint.parquet", checkpoint)
    assert train(tmp_path / tail)[1]["x"] == [1, 1.5, 2, 2.5]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"add": {"path": "k=c/kept.parquet", "deletionVector": {"cardinality": 1}}}, "deletion"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"add": {"path": "k=c/gone.parquet"}}, "files that are missing"),
    ],
)
def test_a_delta_table_that_cannot_be_read_rightly_is_refused(tmp_path, action, cause):
    delta_table(tmp_path, FIRST, [action])
    with pytest.raises(DataError, match=f"is a Delta table with {cause}"):
        train(tmp_path)

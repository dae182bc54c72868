"""Which task a label column gets, and what its cells then mean."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns.errors import DataError
from input_fns.sources.tables import limits
from tests import made_up
from tests.input_fns.sources.tables.reading import TABLE, later, save, train

RANDOM = np.random.default_rng(0)


def labelled(folder, labels, name="label", suffix="csv"):
    rows = [{"x": round(np.sin(row), 3), name: label} for row, label in enumerate(labels)]
    path = folder / f"data.{suffix}"
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
        return path
    return (made_up.write_rows if suffix == "csv" else made_up.write_json_lines)(path, rows)


def kind_and_advice(layout):
    (column,) = layout.label_columns()
    warned = [
        task for task in ("regression", "multilabel") if f"--task={task}" in str(layout.warnings)
    ]
    return column.kind, *warned


CASES = {
    "measurements": (RANDOM.normal(size=50).round(3), ("regression",)),
    "a dozen prices": (range(100, 1300, 100), ("regression",)),
    "prices in dollars": ([f"${n:,}.50" for n in range(900, 1400, 7)], ("regression",)),
    "counts with a tail": (RANDOM.geometric(0.02, 4000) + 1, ("regression",)),
    "ages": (RANDOM.normal(45, 9, 5000).astype(int).clip(18), ("regression",)),
    "temperatures": (RANDOM.integers(-15, 30, 2000), ("regression",)),
    "names": (["cat", "dog", "very good", "very bad", "good"] * 9, ("classes",)),
    "names with commas": (["Paris, France", "Lyon, France", "Oslo, Norway"] * 9, ("classes",)),
    "yes or no": ([0, 1] * 20, ("classes",)),
    "ten class ids": (RANDOM.integers(0, 10, 500), ("classes",)),
    "a hundred class ids": ([*range(100)] * 5, ("classes",)),
    "codes": ([f"{n:04d}" for n in range(0, 900, 30)] * 5, ("classes",)),
    "class ids with a gap": ([*range(42), *range(43, 150)] * 9, ("classes", "regression")),
    "class ids from 1000": ([*range(1000, 1150)] * 9, ("classes", "regression")),
    "bins": (["[0, 10]", "[10, 20]", "[20, 30]"] * 9, ("classes", "multilabel")),
    "pairs of ids": (
        [f"{a},{b}" for a in range(6) for b in range(a + 1, 6) if b < 5 or a > 2] * 3,
        ("classes", "multilabel"),
    ),
    "ratings": (RANDOM.integers(1, 6, 200), ("classes", "regression")),
    "half stars": (RANDOM.integers(1, 11, 200) / 2, ("classes", "regression")),
    "small counts": (RANDOM.poisson(1.5, 900), ("classes", "regression")),
    "joined words": (["joy", "anger", "joy,anger"] * 9, ("classes", "multilabel")),
    "joined ids": (["1", "2", "3", "1,2", "2,3"] * 9, ("classes", "multilabel")),
    "lists as pandas writes them": ([["a"], ["a", "b"], []] * 9, ("multilabel",)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_task_is_inferred_and_a_doubt_names_the_flag(tmp_path, case):
    labels, expected = CASES[case]
    layout, _ = train(labelled(tmp_path, list(labels)))
    assert kind_and_advice(layout) == expected
    assert expected[0].replace("classes", "classification") in layout.task_notes[0]


def test_a_count_from_0_with_no_gap_is_a_quantity(tmp_path):
    counts = [*range(60), *RANDOM.binomial(59, RANDOM.beta(1, 4, 3000))]
    layout, _ = train(labelled(tmp_path, counts, "visits"), label_column="visits")
    assert kind_and_advice(layout) == ("regression",)


def test_a_column_named_as_an_id_is_no_quantity(tmp_path):
    ids = list(RANDOM.geometric(0.1, 4000) + 100)
    layout, _ = train(labelled(tmp_path, ids, "shop_id"), label_column="shop_id")
    assert kind_and_advice(layout) == ("classes",)


@pytest.mark.parametrize(
    "options", [{"task": "classification"}, {"column_types": {"label": "category"}}]
)
def test_numbers_are_classes_on_request(tmp_path, options):
    layout, _ = train(labelled(tmp_path, [n / 7 for n in range(40)]), **options)
    assert (len(layout.label_counts), kind_and_advice(layout)) == (40, ("classes",))


def test_without_inference_only_the_options_give_another_task(tmp_path):
    path, wanted = (
        labelled(tmp_path, CASES["ages"][0]),
        dataclasses.replace(TABLE, infers_task=False),
    )
    assert kind_and_advice(train(path, wanted)[0]) == ("classes",)
    assert kind_and_advice(train(path, wanted, task="regression")[0]) == ("regression",)


def test_numbers_keep_their_digits_past_the_limit_of_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 50)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 512)
    values = (1.7e9 + RANDOM.normal(size=300)).tolist()
    layout, columns = train(labelled(tmp_path, [*values, "NA", ""]))
    assert columns["y"] == values
    assert "line 302: has no label, so it is left out, like 1 later row" in str(layout.warnings)


def test_numbers_follow_the_files_decimal_mark(tmp_path):
    lines = "".join(f"{n},5;{n},25\n" for n in range(30))
    assert train(save(tmp_path, f"x;label\n{lines}"))[1]["y"] == [n + 0.25 for n in range(30)]


@pytest.mark.parametrize(("cell", "cause"), [("12 kg", "is not a number"), ("inf", "is beyond")])
def test_a_label_that_is_no_number_is_named_with_its_line(tmp_path, cell, cause):
    path = labelled(tmp_path, [*(n + 0.5 for n in range(30)), cell])
    with pytest.raises(DataError, match=f"line 32: '{cell}' in the label column 'label' {cause}"):
        train(path)
    assert len(train(path, label_map={cell: ""})[1]["y"]) == 30


SETS = [("a", "b c"), (), ("a",), ("b c", "d", "a")] * 3
SPELLINGS = {
    "jsonl": list,
    "parquet": list,
    "commas": ", ".join,
    "bars": "|".join,
    "Python": lambda labels: repr(list(labels)),
    "NumPy": lambda labels: str(np.array(labels)),
    "repeats": lambda labels: ";".join(labels * 2) or "NA",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_sets_read_the_same_however_they_are_written(tmp_path, spelling):
    suffix = spelling if spelling in ("jsonl", "parquet") else "csv"
    path = labelled(tmp_path, list(map(SPELLINGS[spelling], SETS)), suffix=suffix)
    layout, columns = train(path, task="multilabel")
    assert columns["y"] == later(path, layout, labelled=True)["y"] == SETS
    assert layout.targets[0].counts == {"a": 9, "b c": 6, "d": 3}


def test_a_separator_asks_for_sets_and_each_label_is_renamed_once(tmp_path):
    path = labelled(tmp_path, ["a/b,c", "b,c", ""] * 3)
    _, columns = train(path, label_separator="/", label_map={"a": "b,c", "b,c": "d"})
    assert columns["y"] == [("b,c", "d"), ("d",), ()] * 3


@pytest.mark.parametrize(
    "spell", [list, tuple, lambda marks: list(map(bool, marks)), lambda m: " ".join(map(str, m))]
)
def test_zeros_and_ones_mark_labels_by_their_place(tmp_path, spell):
    marks, options = [[0, 1, 1], [1, 0, 0], [0, 0, 0]] * 3, {"label_separator": " "}
    path = labelled(tmp_path, list(map(spell, marks)))
    assert train(path, **options)[1]["y"] == [("1", "2"), ("0",), ()] * 3
    with pytest.raises(DataError, match="for each of 3 labels, but one cell is"):
        train(labelled(tmp_path, list(map(spell, [*marks, [1, 0]]))), **options)


def test_lists_of_one_label_are_classes_and_a_longer_one_is_then_refused(tmp_path):
    layout, columns = train(labelled(tmp_path, [["a"], ["b"]] * 5, suffix="jsonl"))
    assert (kind_and_advice(layout), columns["y"]) == (("classes",), ["a", "b"] * 5)
    with pytest.raises(DataError, match="line 2: 'label' holds 2 labels"):
        later(labelled(tmp_path, [["a"], ["a", "b"]], suffix="jsonl"), layout, labelled=True)


SEVERAL = "x,kind,price,stars\n1,a,1.5,1\n2,NA,2.5,2\n3,b,,3\n4,,,\n"


def test_of_several_labels_a_missing_one_leaves_the_others(tmp_path):
    options = {"label_columns": ("kind", "price", "stars"), "column_types": {"price": "number"}}
    layout, columns = train(save(tmp_path, SEVERAL), **options)
    assert columns == {
        "x": [1, 2, 3],
        "y": [("a", 1.5, "1"), (None, 2.5, "2"), ("b", None, "3")],
    }
    assert "--column_types=stars=regression" in str(layout.warnings)


def test_a_file_without_a_header_needs_none_of_its_labels_to_predict(tmp_path):
    names = {"column_names": ("x", "kind", "price", "stars"), "label_columns": ("kind", "price")}
    layout, _ = train(save(tmp_path, SEVERAL.partition("\n")[2]), **names)
    assert later(save(tmp_path, "7,1\n8,2\n", "new.csv"), layout)["x"] == [7, 8]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "regress"}, "must be one of classification, regression, multilabel"),
        ({"label_columns": ("kind", "prize")}, "no column 'prize' for --label_columns; did you"),
        ({"label_columns": ("kind", "Kind")}, "names 'kind' twice"),
        ({"label_columns": ("kind",), "label_column": "x"}, "give only one"),
        ({"label_column": "kind", "task": "regression"}, "line 2: 'a' in the label column"),
        ({"label_column": "kind", "column_types": {"x": "multilabel"}}, "is for the label"),
        ({"label_column": "x", "task": "regression", "label_separator": ","}, "is for --task=m"),
    ],
)
def test_flags_that_cannot_work_are_refused(tmp_path, options, cause):
    with pytest.raises(DataError, match=cause):
        train(save(tmp_path, SEVERAL), **options)


def test_lists_of_measurements_are_not_taken_for_labels(tmp_path):
    with pytest.raises(DataError, match=r"holds lists of numbers.*--label_columns"):
        train(labelled(tmp_path, [[0.5, n + 0.1] for n in range(9)], suffix="jsonl"))

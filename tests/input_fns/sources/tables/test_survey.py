import random

import pytest

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec
from input_fns.sources.tables import limits
from tests.input_fns.sources.tables.reading import (
    ONE_INPUT,
    TABLE,
    TEXTS,
    kinds,
    later,
    save,
    table,
    train,
)

ONLY_CLASSES = ColumnSpec(("number", "category"), infers_task=False)


def noise(rows):
    rng = random.Random(rows)
    return [round(rng.random(), 4) for _ in range(rows)]


def sentences(rows, start="one"):
    return [f"{start} of the words number {n}" for n in range(rows)]


def test_numbers_are_read_as_people_write_them(tmp_path):
    spellings = {
        "1e3": 1000, "+5": 5, "−2.5": -2.5, "(12.5)": -12.5, "7-": -7, "１２": 12, "€ 3": 3,
        "-$4": -4, "15%": 15, "1,234,567": 1234567, "1'234.5": 1234.5, ".5": 0.5, "None": None,
    }  # fmt: skip
    layout, columns = train(table(tmp_path, ";", x=list(spellings)))
    assert (columns["x"], layout.warnings) == (list(spellings.values()), ())


def test_an_ambiguous_comma_is_settled_by_the_file_or_the_flag(tmp_path):
    path = table(tmp_path, ";", x=["12", "1,234"])
    with pytest.raises(DataError, match=r"line 3: '1,234' .*--decimal"):
        train(path)
    assert train(path, decimal=".")[1]["x"] == [12, 1234]
    layout, columns = train(path, decimal=",")
    assert later(path, layout)["x"] == columns["x"] == [12, 1.234]
    assert later(table(tmp_path, x=["1.234"]), layout)["x"] == [1.234]
    columns = train(table(tmp_path, ";", x=["12", "1.234"], z=["0,5", "1,234"]))[1]
    assert (columns["x"], columns["z"]) == ([12, 1234], [0.5, 1.234])


def test_one_stray_word_leaves_a_column_numeric_and_is_named(tmp_path):
    path = table(tmp_path, x=[*noise(9), "about 5"])
    layout, columns = train(path)
    assert (columns["x"], layout.inputs[0].missing) == ([*noise(9), None], 1)
    assert "line 11: 'about 5' in column 'x' is not a number" in layout.warnings[0]
    assert kinds(train(path, column_types={"X": "category"})[0]) == {"x": "category"}


def test_levels_and_codes_are_categories_with_a_note(tmp_path):
    layout, columns = train(table(tmp_path, kids=[0, 1, 2, "3+"] * 3, zip=["01234", 90210, 7] * 4))
    assert (columns["kids"][:4], columns["zip"][:2]) == (["0", "1", "2", "3+"], ["01234", "90210"])
    assert "'3+' is not a number" in layout.warnings[0]
    assert "'01234' has a leading zero" in layout.warnings[1]
    assert [column.distinct for column in layout.inputs] == [4, 3]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e39"])
def test_a_number_beyond_float32_is_named_and_read_as_missing(tmp_path, caplog, cell):
    path = table(tmp_path, x=[1, cell, 3])
    layout, columns = train(path)
    assert columns["x"] == [1, None, 3]
    assert f"line 3: '{cell}' in column 'x' is infinite or too large" in layout.warnings[0]
    assert not caplog.text
    assert later(save(tmp_path, f"x\n{cell}\n", "new.csv"), layout)["x"] == [None]
    assert "new.csv, line 2" in caplog.text


@pytest.mark.parametrize(
    "names",
    [[""], ["Unnamed: 0.1", "Unnamed: 0"], ["index"], ["level_0", "index"], ["", ""], ["...1"]],
)
def test_an_index_is_left_out_even_if_it_repeats(tmp_path, names):
    rows = [[*names, "x", "label"]] + [[n % 3] * len(names) + [n / 4, n % 2] for n in range(9)]
    path = save(tmp_path, "".join(",".join(map(str, row)) + "\n" for row in rows))
    layout, _ = train(path)
    assert list(kinds(layout)) == ["x"]
    assert [("a table's index" in line) for line in layout.warnings] == [True] * len(names)
    kept = names[0] or "unnamed_1"
    assert f"{kept}=number" in layout.warnings[0]
    assert kept in kinds(train(path, column_types={kept: "number"})[0])


def test_a_quantity_named_index_is_kept(tmp_path):
    layout, _ = train(table(tmp_path, x=noise(9), index=[3, 7, 5] * 3, level_1=[1, 2, 2] * 3))
    assert (list(kinds(layout)), layout.warnings) == (["x", "index", "level_1"], ())


def test_ids_and_free_text_are_left_out_unless_declared(tmp_path):
    path = table(
        tmp_path,
        x=noise(40),
        row=range(100, 140),
        userId=[n * n for n in range(40)],
        code=[f"u{n}" for n in range(40)],
        note=sentences(40),
        salary=[n * n for n in range(40)],
    )
    layout, _ = train(path)
    assert list(kinds(layout)) == ["x", "salary"]
    assert ["looks like an id" in line for line in layout.warnings] == [True] * 3 + [False]
    assert "'note' is free text" in layout.warnings[3]
    options = {"column_types": {"row": "number"}, "id_column": "CODE", "ignore_columns": ("X",)}
    layout, columns = train(path, **options)
    assert (list(kinds(layout)), columns["ids"][:2]) == (["row", "salary"], ["u0", "u1"])


def test_a_column_that_gives_the_label_away_is_named_even_in_a_sorted_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1 << 16)
    labels = [0] * 11_000 + [1] * 11_000
    values = noise(len(labels))
    pairs = list(zip(labels, values, strict=True))
    layout, _ = train(
        table(
            tmp_path,
            label=labels,
            word=[("lo", "hi")[y] for y in labels],
            score=[y + x * 0.9 for y, x in pairs],
            strong=[y + x * 1.1 for y, x in pairs],
            fine=[n * 0.37 % 1 + n * 1e-9 for n in range(len(labels))],
        )
    )
    assert [line.split("'")[1] for line in layout.warnings] == ["word", "score"]
    assert layout.inputs[-1].distinct is None


def test_labels_are_the_users_strings_after_the_map(tmp_path):
    path = table(tmp_path, x=noise(6), label=["Yes", "Yes", "yes", "01", "1.0", "None"])
    layout, columns = train(path)
    assert columns["y"] == ["Yes", "Yes", "yes", "01", "1", "None"]
    assert "--label_map=yes=Yes" in layout.warnings[0]
    layout, _ = train(path, label_map={"yes": "Yes", "1.0": "01"})
    assert layout.label_counts == {"01": 2, "None": 1, "Yes": 3}


def test_a_second_column_with_a_labels_name_is_pointed_out(tmp_path):
    layout, _ = train(table(tmp_path, Target=["x", "y"]))
    assert layout.label_column == "label"
    assert "--label_column=Target" in layout.warnings[0]


def test_na_is_kept_as_a_text_and_as_a_label_among_words(tmp_path):
    path = table(tmp_path, text=["NA", "None", "null"], label=["NA", "EU", "AS"])
    layout, columns = train(path, ONE_INPUT)
    assert columns == {"text": ["NA", "None", "null"], "y": ["NA", "EU", "AS"]}
    assert "--label_map=NA=" in layout.warnings[0]
    assert train(path, ONE_INPUT, label_map={"NA": ""})[1]["y"] == ["EU", "AS"]


def test_rows_without_a_label_are_left_out_aloud(tmp_path, caplog):
    path = table(tmp_path, x=[1, 2, 3, 4], label=[0, "", 1, "NA"])
    layout, columns = train(path)
    assert columns == {"x": [1, 3], "y": ["0", "1"]}
    assert "line 3: has no label, so it is left out, like 1 later row" in layout.warnings[0]
    other = save(tmp_path, path.read_text(), "eval.csv")
    assert later(other, layout, labelled=True) == columns
    assert "eval.csv, line 3: has no label" in caplog.text
    assert later(other, layout)["x"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (noise(30), "looks continuous"),
        ([n * n for n in range(30)], "looks continuous"),
        (sentences(30), "looks like an id or a text"),
        (["a"] * 30, "only one class, 'a'"),
        ([""] * 30, "blank in every row"),
        (list(range(60)) * 2, "more than 50 different values"),
    ],
)
def test_a_label_that_is_no_classes_is_refused(tmp_path, monkeypatch, labels, cause):
    monkeypatch.setattr(limits, "CLASSES", 50)
    with pytest.raises(DataError, match=cause):
        train(table(tmp_path, x=noise(len(labels)), label=labels), ONLY_CLASSES)


def test_ratings_and_many_numbered_classes_are_classes(tmp_path):
    for labels in ([0.5, 1, 1.5] * 4, list(range(100)) * 2):
        layout, _ = train(table(tmp_path, x=noise(len(labels)), label=labels))
        assert len(layout.label_counts) == len(set(labels))


def test_texts_are_found_among_other_columns(tmp_path):
    others = {"id": [f"u{n}" for n in range(30)], "city": ["Bern"] * 30, "x": noise(30)}
    assert kinds(train(table(tmp_path, body=sentences(30), **others), TEXTS)[0]) == {"body": "text"}
    chinese = [f"这家餐厅的菜非常好吃{n}" for n in range(30)]
    assert list(kinds(train(table(tmp_path, 评论=chinese, **others), TEXTS)[0])) == ["评论"]
    path = table(tmp_path, a=sentences(30), b=sentences(30, "two"), **others)
    layout, _ = train(path, TEXTS)
    assert list(kinds(layout)) == ["a", "b"]
    assert "a pair of texts" in layout.warnings[0]
    assert list(kinds(train(path, TEXTS, text_column="b")[0])) == ["b"]
    assert list(kinds(train(path, TEXTS, pair_column="a")[0])) == ["b", "a"]
    with pytest.raises(DataError, match="'a', 'b' could each be the input"):
        train(path, ONE_INPUT)
    with pytest.raises(DataError, match="'a', 'b', 'c' could each be the input"):
        train(table(tmp_path, a=sentences(4), b=sentences(4), c=sentences(4)), TEXTS)


@pytest.mark.parametrize(
    ("wanted", "options", "cause"),
    [
        (TABLE, {"label_column": "lable"}, "no column 'lable' .*did you mean 'label'"),
        (TABLE, {"ignore_columns": ("z",)}, "no column 'z' for --ignore_columns"),
        (TABLE, {"ignore_columns": ("x",)}, "no column to learn from"),
        (TABLE, {"id_column": "label"}, "which is the label column"),
        (TABLE, {"text_column": "x"}, "is for models that learn from text"),
        (TABLE, {"column_types": {"x": "real"}}, "the types are number, category"),
        (TABLE, {"column_names": ("a", "b", "c")}, "--column_names gives 3 columns"),
        (TABLE, {"format": "sav"}, "must be one of csv"),
        (TABLE, {"format": "text"}, "have no labels"),
        (TABLE, {"encoding": "hex"}, "no known encoding"),
        (TABLE, {"decimal": ";"}, "--decimal"),
        (TABLE, {"skip_rows": -1}, "--skip_rows"),
        (ONE_INPUT, {"pair_column": "x"}, "models that take two texts"),
        (TEXTS, {}, "no text column.*a_model_of_category"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(tmp_path, wanted, options, cause):
    with pytest.raises(DataError, match=cause):
        train(table(tmp_path, x=[1, 2]), wanted, **options)

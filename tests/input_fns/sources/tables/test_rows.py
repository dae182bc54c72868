"""Evaluation and prediction files, read to match the training data."""

import io
import sys

import pytest

from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import ONE_INPUT, TEXTS, later, save, train

ROW = {"Bill Length": [5.5], "city": ["Rome"]}


@pytest.fixture
def layout(tmp_path):
    content = "id,Bill Length,city,label\nu1,1,Bern,True\nu2,2,Oslo,False\n"
    return train(save(tmp_path, content, "train.csv"), id_column="id")[0]


@pytest.fixture
def piped(monkeypatch):
    def pipe(text):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return "-"

    return pipe


@pytest.mark.parametrize(
    "content",
    [
        "CITY;extra;bill_length\nRome;x;5,5\n",
        "label,city,Bill Length\n,Rome,5.5\n",
        '{"city": "Rome", "bill-length": "5.5", "extra": [1, "a"]}',
        '{\n  "city": "Rome",\n  "Bill Length": 5.5\n}\n',
    ],
)
def test_columns_are_matched_by_name_in_any_order_and_format(piped, layout, content):
    assert later(piped(content), layout) == ROW


def test_blank_cells_and_unseen_categories_give_a_row_each(piped, layout):
    columns = later(piped("id,city,Bill Length\n007,Mars,\n,,\nb,NA,1\n,,\n"), layout)
    assert columns == {
        "Bill Length": [None, None, 1, None],
        "city": ["Mars", "", "", ""],
        "ids": ["007", "", "b", ""],
    }


def test_a_spreadsheets_blank_rows_at_the_end_are_skipped_aloud(piped, layout, caplog):
    assert later(piped("city,Bill Length\nRome,5.5\n,\n,\n"), layout) == ROW
    assert "stdin, line 3: the 2 blank rows from here on are skipped" in caplog.text


def test_a_key_that_no_row_has_is_missing_and_named(piped, layout, caplog):
    assert later(piped('{"city": "Rome"}'), layout)["Bill Length"] == [None]
    assert "no row has 'Bill Length'" in caplog.text


def test_a_later_file_may_name_its_own_label_and_id(piped, layout):
    content = '{"key": 12345678901234567, "city": "Rome", "Bill Length": 5.5, "truth": true}'
    columns = later(piped(content), layout, labelled=True, label_column="truth", id_column="key")
    assert columns == {**ROW, "y": ["True"], "ids": ["12345678901234567"]}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("city,bill_len\nRome,1\n", {}, "no column 'Bill Length'.*did you mean 'bill_len'"),
        ('{"other": 1}', {}, "no column 'Bill Length', 'city'"),
        ("city,Bill Length\nRome,1\n", {"labelled": True}, "no label column 'label'"),
        ("city,Bill Length\nRome,1\n", {"id_column": "key"}, "no column 'key' for --id_column"),
        ("city,Bill Length\n1,a\n2,b\n3,c\n", {}, "line 2: column 'Bill Length' held numbers"),
        ("u1,5.5,Rome\n", {}, "--column_names='id,Bill Length,city'"),
        ("a\n", {"format": "text"}, "only a model whose input is one text"),
        ("", {"labelled": True}, "no rows of data"),
    ],
)
def test_a_later_file_that_does_not_fit_is_refused(piped, layout, content, options, cause):
    with pytest.raises(DataError, match=cause):
        later(piped(content), layout, **options)


@pytest.mark.parametrize("content", ["5.5,Rome\n", "a,5.5,Rome\n", "city\tsize\nRome\t5.5\n"])
def test_column_names_from_training_serve_with_or_without_label_or_header(tmp_path, piped, content):
    path = save(tmp_path, "a,1,Bern\nb,2,Oslo\n")
    layout, _ = train(path, column_names=("label", "size", "city"))
    assert later(piped(content), layout) == {"size": [5.5], "city": ["Rome"]}


TRAINED_ON = {
    "header": ("label,text\nham,see you\nspam,win now\n", ()),
    "commas": ("ham,see you\nspam,win now\n", ("label", "text")),
    "tabs": ("ham\tsee you\nspam\twin now\n", ("label", "text")),
}


@pytest.fixture(params=TRAINED_ON)
def text_layout(tmp_path, request):
    content, names = TRAINED_ON[request.param]
    return train(save(tmp_path, content, "train"), ONE_INPUT, column_names=names)[0]


@pytest.mark.parametrize(
    "lines",
    [
        ["some, text"],
        ["text"],
        [""],
        ["well, yes", "no, thanks"],
        ["some, text", "more of it, here"],
        ['"quoted', "", "a; b | c", 'end"', ""],
        ["[urgent] {call} me", "12"],
        ["send me a", "text", "later"],
    ],
)
def test_plain_lines_give_one_row_each(tmp_path, piped, text_layout, lines):
    content = "".join(line + "\n" for line in lines)
    assert later(piped(content), text_layout) == {"text": lines}
    assert later(save(tmp_path, content, "new.txt"), text_layout) == {"text": lines}


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"a, b"\n2,\n3,c\n',
        'text\n"a, b"\n\nc\n',
        "Text\na, b\n\nc\n",
        '{"text": "a, b"}\n{}\n{"text": "c"}\n',
    ],
)
def test_a_piped_table_is_still_a_table(piped, text_layout, content):
    assert later(piped(content), text_layout) == {"text": ["a, b", "", "c"]}


def test_the_training_file_can_be_piped_back(tmp_path, piped, text_layout):
    content = (tmp_path / "train").read_text()
    assert later(piped(content), text_layout) == {"text": ["see you", "win now"]}
    assert later(piped(content), text_layout, format="text") == {"text": content.splitlines()}


def test_a_pair_is_found_by_its_names_the_exports_or_the_flags(tmp_path, piped):
    path = save(tmp_path, "p,q,label\na,b,1\nc,d,2\n")
    layout, _ = train(path, TEXTS, text_column="p", pair_column="q")
    expected = {"p": ["x"], "q": ["y"]}
    assert later(piped("text_pair,text\ny,x\n"), layout) == expected
    assert later(piped("p,q\ny,x\n"), layout, text_column="q", pair_column="p") == expected
    with pytest.raises(DataError, match=r"no column 'q'.*--pair_column"):
        later(piped("p,r\nx,y\n"), layout)

"""One column never stands for two, though names match regardless of case."""

import pytest

from input_fns.errors import DataError
from input_fns.sources.memory import InMemory
from tests.input_fns.sources.tables.reading import (
    TEXTS,
    as_edition_1,
    collect,
    later,
    save,
    train,
)

BOTH = "t,T,label\n1,2,a\n3,4,b\n"


@pytest.mark.parametrize(
    ("trained", "options", "given", "cause"),
    [
        (BOTH, {}, "t,label\n1,a\n", "has no column 'T'"),
        (BOTH, {"ignore_columns": ("t",)}, "t,label\n1,a\n", "has no column 'T'"),
        ("t,T\n1,a\n3,b\n", {"label_column": "T"}, "t,u\n1,2\n", "has no label column 'T'"),
        ("t,T\n1,a\n3,b\n", {"label_column": "T"}, "T,u\n1,2\n", "has no column 't'"),
        ("class,y\n1,a\n3,b\n", {"label_column": "y"}, "class,u\n1,2\n", "no label column 'y'"),
        ("a b,A_B,label\n1,2,a\n3,4,b\n", {}, "a-b,label\n1,a\n", "has no column 'a b', 'A_B'"),
    ],
)
def test_a_column_that_is_absent_is_not_taken_from_another(
    tmp_path, trained, options, given, cause
):
    layout, _ = train(save(tmp_path, trained), **options)
    with pytest.raises(DataError, match=cause):
        later(save(tmp_path, given), layout, labelled=True)


def test_no_flag_nor_alias_makes_one_text_a_pair(tmp_path):
    path = save(tmp_path, "p,text,label\na,b,1\nc,d,2\n")
    layout, _ = train(path, TEXTS, text_column="p", pair_column="text")
    with pytest.raises(DataError, match="cannot be both"):
        later(path, layout, text_column="text")
    with pytest.raises(DataError, match="has no column 'p'"):
        later(save(tmp_path, "text,label\nb,1\n"), layout)


def test_rows_in_memory_and_a_folders_files_keep_the_columns_apart(tmp_path):
    path = save(tmp_path, BOTH, "rows/a.csv")
    layout, _ = train(path)
    assert collect(InMemory([{"t": 1}], {}).read(layout, labelled=False)) == {"t": [1], "T": [None]}
    layout, _ = train(path, label_column="T", column_types={"t": "category"}, task="regression")
    rows = InMemory([{"T": 2, "t": 1, "LABEL": "a"}], {}).read(layout, labelled=False)
    assert collect(rows) == {"t": ["1"], "label": ["a"]}
    save(tmp_path, "t,label\n1,a\n", "rows/b.csv")
    with pytest.raises(DataError, match=r"its columns differ .* in 'T'"):
        train(tmp_path / "rows")


def test_an_old_run_keeps_its_examples_but_predicts_by_todays_rule(tmp_path):
    layout = as_edition_1(train(save(tmp_path, BOTH))[0])
    path = save(tmp_path, "t,label\n1,a\n")
    assert later(path, layout, labelled=True)["T"] == [1]
    with pytest.raises(DataError, match="has no column 'T'"):
        later(path, layout)

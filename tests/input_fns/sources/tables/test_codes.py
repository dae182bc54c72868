"""Ids and codes keep their text, and are recognised after a file has been saved again."""

import pytest

from input_fns.errors import DataError
from input_fns.sources.tables import category_inputs
from tests.input_fns.sources.tables.reading import as_edition_1, kinds, later, save, table, train

ICD = ["250", "250.0", "250.00", "250.01", "008.45"]


@pytest.mark.parametrize(
    "codes",
    [
        ICD,
        ICD[:4],
        ["250", "250.0", "V45", "E88", "V10"],
        [str(20000001 + n) for n in range(6)],
        [str(17610521604143693812 + n) for n in range(3)],
        ["7" * 500 + "1", "7" * 500 + "2"],
        ["4006381333931", "5901234123457"],
        ["20,000,001", "20,000,003", "20,000,004"],
        ["1E5", "12E345", "204"],
    ],
)
def test_codes_keep_their_text_as_inputs_labels_and_ids(tmp_path, codes):
    cells = codes * 4
    path = table(tmp_path, x=cells, key=cells, label=cells)
    layout, columns = train(path, id_column="key")
    assert columns == {"x": cells, "y": cells, "ids": cells}
    assert layout.inputs[0].distinct == len(layout.label_counts) == len(codes)
    assert later(path, layout, labelled=True) == columns


def test_twin_codes_are_named_can_be_merged_and_stay_apart_in_sets(tmp_path):
    path = table(tmp_path, x=range(10), label=ICD * 2)
    assert "--label_map=250.0=250,250.00=250" in train(path)[0].warnings[0]
    layout, _ = train(path, label_map={"250.0": "250"})
    assert layout.label_counts == {"008.45": 2, "250": 4, "250.00": 2, "250.01": 2}
    layout, _ = train(path, label_map={"250.0": "", "250": "A"})
    assert layout.label_counts == {"008.45": 2, "A": 2, "250.00": 2, "250.01": 2}
    path = table(tmp_path, x=[1, 2], label=["250;250.0", "250.01"])
    assert train(path, label_separator=";")[1]["y"] == [("250", "250.0"), ("250.01",)]


@pytest.mark.parametrize(
    "cells",
    [
        ["3", "3.0", "3.5", "2.50", "2.5"],
        ["007.5", "012.0", "120.5"],
        ["1e5", "1E+05", "2e3"],
        ["25000000", "130000000", "1300000000000"],
        [str(1_700_000_000 + n) for n in range(201)],
    ],
)
def test_quantities_are_not_taken_for_codes(tmp_path, cells):
    layout, _ = train(table(tmp_path, x=cells * 3))
    assert (kinds(layout), layout.warnings) == ({"x": "number"}, ())


def test_a_negative_zero_is_no_second_spelling_of_a_code(tmp_path):
    assert train(table(tmp_path, dx=["-0.0", "0.0", "0.5"]))[1]["dx"] == [0, 0, 0.5]


def test_long_numbers_that_hardly_repeat_get_a_warning(tmp_path):
    layout, _ = train(table(tmp_path, x=[900_000_000 + 7 * n for n in range(30)]))
    assert "differ only past the 7 digits" in layout.warnings[0]


def test_integers_that_pandas_wrote_as_floats_match_those_of_other_files(tmp_path):
    save(tmp_path, "x,label\n1,0\n2,1\n3+,1\n", "rows/a.csv")
    floats = save(tmp_path, "x,label\n1.0,0.0\n2.0,1.0\n,1.0\n", "rows/b.csv")
    layout, columns = train(tmp_path / "rows", column_types={"x": "category", "label": "category"})
    assert columns == {"x": ["1", "2", "3+", "1", "2", ""], "y": ["0", "1", "1"] * 2}
    assert later(floats, layout) == {"x": ["1", "2", ""]}


@pytest.mark.parametrize(
    ("trained", "given", "read"),
    [
        (["04101", "10001"], ["4101", "4101.0", '="04101"', "7"], ["04101"] * 3 + ["7"]),
        (["20000003", "20000004"] * 2, ["20,000,003", "20.000.004"], ["20000003", "20000004"]),
        (["01", "001", "2"], ["1", "02"], ["1", "2"]),
        (["True", "False"], ["1", "0.0", "TRUE", "FALSCH"], ["true", "false"] * 2),
        (["M", "F"], ["0", "f"], ["0", "F"]),
        (["Plus", "Basic", "BASIC"], ["plus", "basic", "BASIC"], ["Plus", "basic", "BASIC"]),
        (["2.50", "3.1", "a", "b", "c"], ["2.5", "3.10"], ["2.50", "3.10"]),
        (["None", "Brick"], ["", "brick"], ["None", "Brick"]),
        (["0", "1"], ["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_a_new_spelling_is_read_as_the_one_category_it_can_mean(tmp_path, trained, given, read):
    layout, _ = train(table(tmp_path, x=trained * 2))
    assert later(table(tmp_path, x=given), layout)["x"] == read


def test_codes_too_many_to_list_get_their_zeros_back(tmp_path, monkeypatch):
    monkeypatch.setattr(category_inputs, "MOST_LISTED", 1)
    layout, _ = train(table(tmp_path, x=["04101", "10001"] * 2))
    assert layout.inputs[0].categories == ()
    assert later(table(tmp_path, x=["4101", "n"]), layout)["x"] == ["04101", "n"]


def test_labels_get_their_zeros_and_truths_back_except_in_an_old_run(tmp_path):
    for trained, given in ((["01", "02"], ["1", "2"]), (["True", "False"], ["1", "0"])):
        layout, _ = train(table(tmp_path, x=[1, 2], label=trained))
        path = table(tmp_path, x=[1, 2], label=given)
        assert later(path, layout, labelled=True)["y"] == trained
        assert later(path, as_edition_1(layout), labelled=True)["y"] == given


@pytest.mark.parametrize(
    ("labels", "advice"),
    [
        (["0", "1", "1", "2", "+1", "-1"], ["+1=1", "-1="]),
        (["-1", "0", "1"], []),
        (["-1", "+1"], []),
    ],
)
def test_odd_signs_among_class_ids_are_pointed_out(tmp_path, labels, advice):
    layout, _ = train(table(tmp_path, x=[1] * len(labels), label=labels), task="classification")
    assert [line.split("--label_map=")[1].split()[0] for line in layout.warnings] == advice


def test_an_amount_may_name_its_currency_except_in_an_old_run(tmp_path):
    path = table(tmp_path, x=["USD 30.00", "1,200.50 USD", "-USD5", "USD -2", "7"])
    layout, columns = train(path)
    assert (columns["x"], layout.warnings) == ([30, 1200.5, -5, -2, 7], ())
    assert later(path, as_edition_1(layout))["x"] == [None] * 4 + [7]
    layout, _ = train(table(tmp_path, x=["EUR 3", "R$ 4"]))
    assert "has amounts in 'EUR', 'R$'" in layout.warnings[0]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["a", "b"], {"label_map": {"b": "a"}}),
        (["a", "b"], {"label_map": {"b": ""}}),
        (["a", ""], {}),
        (["1", "1.0"], {}),
        (["a|b", "b|a"], {"label_separator": "|"}),
    ],
)
def test_one_class_alone_is_an_error(tmp_path, labels, options):
    with pytest.raises(DataError, match=r"only one class|nothing to learn"):
        train(table(tmp_path, x=[1, 2], label=labels), **options)

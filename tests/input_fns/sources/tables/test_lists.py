"""Lists that a CSV cell holds as text are read as JSON's lists are."""

import json

import numpy as np
import pytest

from input_fns.errors import DataError
from input_fns.sources import column_forms
from input_fns.sources.forms import Form
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables.source import open_table
from tests.input_fns.sources.tables.reading import (
    ONE_INPUT,
    TABLE,
    TEXTS,
    as_edition_1,
    kinds,
    later,
    save,
    table,
    train,
)

SERIES = [[n / 4 - k for n in range(size)] for k, size in enumerate([30, 3, 1, 0, 7, 4])]
VECTORS = [[k / 2, -k, 1e-5] for k in range(6)]
STEPS = [[[n / 2, k] for n in range(size)] for k, size in enumerate([3, 1, 2, 20])]
TOKENS = [["it's", "a", "b, c", str(n)] for n in range(4)] + [["é", 'say "hi"', "\\", "x"], []]


def postgres(items):
    return (
        json.dumps(items, separators=",:", ensure_ascii=False).replace("[", "{").replace("]", "}")
    )


def as_json(folder, lists):
    rows = [{"v": one, "label": "ab"[n % 2]} for n, one in enumerate(lists)]
    return save(folder, "\n".join(map(json.dumps, rows)), "rows.jsonl")


def assert_read_alike(folder, lists, write, wanted):
    typed, written = as_json(folder, lists), table(folder, v=list(map(write, lists)))
    layout, columns = train(typed, wanted)
    own_layout, own_columns = train(written, wanted)
    assert (own_columns, kinds(own_layout), own_layout.warnings) == (columns, kinds(layout), ())
    assert later(written, layout) == later(typed, own_layout) == later(typed, layout)


BRACKETED = {
    "json": json.dumps,
    "numpy": lambda one: str(np.array(one)),
    "repr": lambda one: repr(np.array(one)),
    "scalars": lambda one: str(list(np.array(one))),
    "tuple": lambda one: str(tuple(one)),
    "postgres": postgres,
}


@pytest.mark.parametrize("write", BRACKETED.values(), ids=BRACKETED)
@pytest.mark.parametrize(
    ("lists", "wanted"),
    [(SERIES, ONE_INPUT), (STEPS, ONE_INPUT), (VECTORS, TABLE), (TOKENS, TEXTS)],
    ids=["series", "steps", "vectors", "tokens"],
)
def test_a_list_in_brackets_is_read_as_jsons_is(tmp_path, lists, wanted, write):
    assert_read_alike(tmp_path, lists, write, wanted)


@pytest.mark.parametrize("mark", [" ", ",", ", ", ";", "|"])
def test_joined_numbers_are_read_as_a_list(tmp_path, mark):
    def write(one):
        return mark.join(map(str, one))

    assert_read_alike(tmp_path, SERIES, write, ONE_INPUT)
    assert_read_alike(tmp_path, VECTORS, write, TABLE)
    between = " " if mark == "," else ";" if mark[-1] == " " else "],["
    assert_read_alike(tmp_path, STEPS, lambda one: between.join(map(write, one)), ONE_INPUT)


def test_tokens_need_no_quotes_where_the_whole_column_holds_lists(tmp_path):
    texts = train(table(tmp_path, text=['{a,"b, c",d}', "[e, f]"]), TEXTS)[1]["text"]
    assert texts == ["a b, c d", "e f"]
    path = table(tmp_path, text=["[deleted]", "some words", "['a', 'b']"])
    layout, columns = train(path, TEXTS)
    assert columns["text"] == ["[deleted]", "some words", "a b"]
    assert later(path, as_edition_1(layout))["text"][2] == "['a', 'b']"


def test_gaps_truths_and_decimal_commas_are_read(tmp_path):
    path = table(tmp_path, sequence=["1,,,4", "[None, 2, nan]", "[True, False]", "NA"])
    steps = [[[1], [None], [None], [4]], [[None], [2], [None]], [[1], [0]], []]
    assert train(path, ONE_INPUT, column_types={"sequence": "sequence"})[1]["sequence"] == steps
    path = table(tmp_path, ";", sequence=["1,5 2,25", "3 4,5"])
    with pytest.raises(DataError, match=r"line 2: .*--decimal"):
        train(path, ONE_INPUT)
    assert train(path, ONE_INPUT, decimal=",")[1]["sequence"] == [[[1.5], [2.25]], [[3], [4.5]]]


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("[1.5, 2]", str(np.arange(2000.0)), "lost items"),
        ("['a', 'b']", str(np.array(["a"] * 2000)), "lost items"),
        ("[1.5, 2]", "[1, 2", "cut short"),
        ("[1.5, 2]", "[1, x]", "holds 'x'"),
        ("[[1, 2]]", "[[1, 2], [3]]", "has 1 value, not 2"),
        ("[[1, 2]]", "[[[1, 2]]]", "three levels"),
    ],
)
def test_a_damaged_list_is_an_error_that_names_its_line(tmp_path, good, bad, cause):
    with pytest.raises(DataError, match=f"line 22: .*{cause}"):
        train(table(tmp_path, v=[good] * 20 + [bad]), ONE_INPUT)


def test_whole_numbers_between_spaces_are_a_series_only_if_they_behave_like_one(tmp_path):
    random = np.random.default_rng(0)

    def survey(low, high, order=list, **options):
        rows = [order(random.integers(low, high, 8 + n).tolist()) for n in range(30)]
        path = table(tmp_path, v=[" ".join(map(str, row)) for row in rows])
        layout, _ = train(path, ONE_INPUT, **options)
        return kinds(layout)["v"], [line.split("=v=")[1][:4] for line in layout.warnings]

    assert survey(60, 90) == ("sequence", ["text"])
    assert survey(0, 9000) == ("text", ["sequ"])
    assert survey(0, 9000, lambda ids: sorted(set(ids))) == ("text", [])
    assert survey(100, 999, column_types={"v": "sequence"}) == ("sequence", [])


@pytest.mark.parametrize(
    "cells", [["(0, 10]", "(10, 20]"], ["1;3", "2;3;4"], [f"555 123 {4500 + n}" for n in range(30)]]
)
def test_bins_choices_and_phone_numbers_are_no_lists(tmp_path, cells):
    assert train(table(tmp_path, v=cells * 3))[1]["v"] == cells * 3


@pytest.mark.parametrize(
    ("lists", "form"), [(SERIES, Form.SEQUENCE), (VECTORS, Form.TABLE), (TOKENS, Form.TEXT)]
)
def test_written_lists_choose_the_model_that_jsons_do(tmp_path, lists, form):
    source = open_table(str(table(tmp_path, v=lists)), ReaderOptions())
    assert column_forms.of_table(source).form == form

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.memory import InMemory
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions
from input_fns.sources.tables import limits
from tests.input_fns.sources.tables.reading import ONE_INPUT, TABLE, TEXTS, collect, save
from tests.input_fns.sources.tagged.reading import WANTED as TOKENS

ONE_TEXT = Layout(inputs=(Column("text", "text"),))


def table_row(n):
    row = {"ref": f"r{n}", "size": n % 7 / 2, "price": f"{n % 5},5", "colour": "rgb"[n % 3]}
    row |= {"seen": f"2024-03-{n % 28 + 1:02}", "box": {"sides": [n % 3, 2]}, "kind": "ab"[n % 2]}
    return row | ({"rare": n % 8} if n % 4 == 3 else {})


def text_row(n):
    return {"first": f"what is thing {n}", "second": f"it is thing {n} too", "label": n % 2}


def sequence_row(n):
    return {"signal": [[n, 0.5]] * (1 + n % 3), "label": n % 2 == 0}


def tagged_row(n):
    return {"id": n, "tokens": ["Ada", "saw", str(n)], "tags": ["B-PER", "O", "O"]}


CASES = {
    "table": (table_row, TABLE, ReaderOptions(label_column="kind", id_column="ref")),
    "texts": (text_row, TEXTS, ReaderOptions(label_map={"0": "no"})),
    "sequences": (sequence_row, ONE_INPUT, ReaderOptions()),
    "tagged": (tagged_row, TOKENS, ReaderOptions(id_column="id")),
}


@pytest.mark.parametrize("case", CASES)
def test_rows_in_memory_give_what_they_give_as_json_lines(case, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_ROWS", 16)
    make, wanted, options = CASES[case]
    rows = [make(n) for n in range(50)]
    path = save(tmp_path, "".join(json.dumps(row) + "\n" for row in rows), "rows.jsonl")
    file, memory = open_source(str(path), options, wanted, "train"), InMemory(rows, {}, options)
    layout = file.survey(wanted)
    assert memory.survey(wanted) == layout
    expected = collect(file.read(layout, labelled=True))
    assert len(expected["y"]) == 50
    assert collect(memory.read(layout, labelled=True)) == expected
    assert collect(InMemory(rows, {}, options).read(layout, labelled=True)) == expected
    del expected["y"]
    assert collect(InMemory(rows, {}).read(layout, labelled=False)) == expected


def test_a_fingerprint_follows_the_values_and_their_order():
    rows = [{"x": 1.5, "label": "a"}, {"x": None, "label": "b"}]
    as_numpy = [{"x": np.float32(1.5), "label": "a"}, {"x": np.nan, "label": np.str_("b")}]
    alike = [rows, iter(rows), as_numpy]
    assert len({InMemory(one, {}).fingerprint() for one in alike}) == 1
    unlike = [rows, rows[::-1], rows[:1], [rows[0], {"x": 2, "label": "b"}]]
    assert len({InMemory(one, {}).fingerprint() for one in unlike}) == 4


def test_a_tables_fingerprint_follows_its_values_but_not_how_it_is_cut():
    def table(numbers, words):
        return pa.table({"x": numbers, "word": pa.array(list(words)).dictionary_encode()})

    whole, longer = table([1.5, None, 3], "abc"), table([9, 1.5, None, 3], "zabc")
    alike = [whole, longer.slice(1), pa.concat_tables([whole[:1], whole[1:]])]
    assert len({InMemory(one, {}).fingerprint() for one in alike}) == 1
    unlike = [whole, table([1.5, 0, 3], "abc"), table([1.5, None, 3], "abd"), whole[:2]]
    unlike.append(whole.rename_columns(["y", "word"]))
    assert len({InMemory(one, {}).fingerprint() for one in unlike}) == 5


@pytest.mark.parametrize("first", [InMemory.fingerprint, lambda source: source.survey(TEXTS)])
def test_a_generator_lasts_for_every_pass_of_training(first):
    source = InMemory(map(text_row, range(30)), {})
    first(source)
    layout = source.survey(TEXTS)
    assert len(collect(source.read(layout, labelled=True))["y"]) == layout.rows == 30


def test_a_generator_that_is_only_read_is_taken_a_block_at_a_time(monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_ROWS", 4)
    texts = map(str, range(10))
    blocks = InMemory(texts, {}).read(ONE_TEXT, labelled=False)
    assert list(next(blocks).inputs["text"]) == ["0", "1", "2", "3"]
    assert next(texts) == "4"


def test_a_bad_row_of_a_later_block_is_named_by_its_place_in_the_whole(monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_ROWS", 4)
    layout = Layout(inputs=(Column("x", "number"),))
    with pytest.raises(DataError, match="predict, row 6: 'x' is 'many', but must be a number"):
        list(InMemory([[1]] * 6 + [["many"]], {}).read(layout, labelled=False))


def test_a_row_to_learn_from_must_name_its_columns():
    with pytest.raises(DataError, match="fit, row 1: is 'a text', but must be a dict"):
        InMemory([text_row(0), "a text"], {}, name="fit").survey(TEXTS)


@pytest.mark.parametrize(
    "wanted", [ColumnSpec(("image",)), ColumnSpec(("tensor",)), ColumnSpec(("text",), 1, None)]
)
def test_data_that_is_learnt_only_from_files_is_told_so(wanted):
    with pytest.raises(DataError, match="save other data to files"):
        InMemory([text_row(0)], {}).survey(wanted)


def test_a_sentence_may_be_a_string_a_list_or_a_dict_under_an_alias():
    layout = Layout(inputs=(Column("form", "tokens"),))
    rows = ["a b", ("c", "d"), None, {"input": np.array(["e"])}]
    found = collect(InMemory(rows, {"input": "form"}).read(layout, labelled=False))
    assert found == {"form": [["a", "b"], ["c", "d"], [], ["e"]]}
    with pytest.raises(DataError, match=r"got single words; .* predict\(\[tokens\]\)"):
        list(InMemory(["a", "b"], {}).read(layout, labelled=False))


def test_tensors_keep_the_type_and_shape_of_training():
    column = Column("x", "tensor", shape=(2,), dtype="float32")
    source = InMemory([{"x": [1, 2]}, {"x": np.ones(2)}], {})
    assert collect(source.read(Layout(inputs=(column,)), labelled=False)) == {"x": [[1, 2], [1, 1]]}
    longer = Layout(inputs=(dataclasses.replace(column, shape=(3,)),))
    with pytest.raises(DataError, match=r"row 0: 'x' must be float32 of shape \[3\]"):
        list(source.read(longer, labelled=False))


def test_reading_texts_imports_neither_tfds_nor_the_readers_of_pictures():
    script = (
        "import sys, input_fns.sources; assert 'tensorflow' not in sys.modules; "
        "import input_fns.sources.memory, input_fns.sources.images.libjpeg; "
        "assert not {'tensorflow_datasets', 'input_fns.sources.images.picture'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

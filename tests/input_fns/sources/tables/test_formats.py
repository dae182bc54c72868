import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import limits
from input_fns.sources.tables.source import ArrowSource
from tests.input_fns.sources.tables.reading import (
    ONE_INPUT,
    TABLE,
    as_edition_1,
    collect,
    kinds,
    later,
    save,
    train,
)

ROWS = [
    {"size": 1.5, "city": "Zürich", "label": 1},
    {"size": None, "city": "Bern", "label": 0},
    {"size": 3.0, "city": None, "label": 1},
]
EXPECTED = {"size": [1.5, None, 3], "city": ["Zürich", "Bern", ""], "y": ["1", "0", "1"]}


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, row_group_size=2)
    return buffer.getvalue()


def tfrecord(folder, rows):
    with tf.io.TFRecordWriter(str(folder / "written")) as writer:
        for row in rows:
            example = tf.train.Example()
            for name, value in row.items():
                feature = example.features.feature[name]
                for item in value if isinstance(value, list) else [value]:
                    if isinstance(item, str):
                        feature.bytes_list.value.append(item.encode())
                    elif item is not None:
                        kind = feature.int64_list if isinstance(item, int) else feature.float_list
                        kind.value.append(item)
            writer.write(example.SerializeToString())
    return (folder / "written").read_bytes()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKERS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd]
WRITERS = {
    "csv": lambda _: "size,city,label\n1.5,Zürich,1.0\n,Bern,0.0\n3,,1\n".encode(),
    "jsonl": lambda _: jsonl(ROWS),
    "jsonl of mixed types": lambda _: jsonl([{**ROWS[0], "size": "1.5", "label": "1"}, *ROWS[1:]]),
    "jsonl without nulls": lambda _: jsonl(
        {k: v for k, v in r.items() if v is not None} for r in ROWS
    ),
    "jsonl with nan": lambda _: jsonl(ROWS).replace(b'"size": null', b'"size": NaN'),
    "json array": lambda _: json.dumps(ROWS).encode(),
    "indented json": lambda _: json.dumps(ROWS, indent=2).encode("utf-16"),
    "parquet": lambda _: parquet(
        pa.Table.from_pylist([{**r, "label": r["label"] * 1.0} for r in ROWS])
    ),
    "tfrecord": lambda folder: tfrecord(folder, ROWS),
}


@pytest.mark.both_versions
@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("form", WRITERS)
def test_every_format_is_told_by_content_and_gives_the_same_rows(tmp_path, form, pack):
    layout, columns = train(save(tmp_path, pack(WRITERS[form](tmp_path)), "data"))
    assert columns == EXPECTED
    assert {c.name: (c.missing, c.distinct) for c in layout.inputs} == {
        "size": (1, 2),
        "city": (1, 2),
    }


@pytest.mark.parametrize("form", WRITERS)
def test_no_result_depends_on_the_block_size(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 12)
    assert train(save(tmp_path, WRITERS[form](tmp_path), "data"))[1] == EXPECTED


def test_typed_batches_are_surveyed_like_a_file():
    batch = pa.record_batch(
        {
            "price": [decimal.Decimal("1.25"), None],
            "member": [True, False],
            "city": pa.array(["a", "b"]).dictionary_encode(),
            "raw": [b"x", b"y"],
            "user": [{"age": 30, "home": {"zip": "01234"}}, None],
            "vector": [[1, 2], [3, None]],
            "seen": [datetime.datetime(2024, 2, 29, 13), None],
            "photo": [b"\xff\xd8", b"\xff\xd9"],
            "label": [[7], [8]],
        }
    )
    source = ArrowSource("made", lambda: iter([batch]), lambda: "digest", ReaderOptions())
    layout = source.survey(TABLE)
    seen = {"year": 2024, "month": 2, "day": 29, "weekday": 3, "hour": 13}
    assert collect(source.read(layout, labelled=True)) == {
        "price": [1.25, None],
        "member": ["true", "false"],
        "city": ["a", "b"],
        "raw": ["x", "y"],
        "user.age": [30, None],
        "user.home.zip": ["01234", ""],
        "vector.0": [1, 3],
        "vector.1": [2, None],
        **{f"seen.{part}": [value, None] for part, value in seen.items()},
        "y": ["7", "8"],
    }
    assert "'photo' holds 'binary' values" in layout.warnings[-1]
    assert (source.name, source.fingerprint()) == ("made", "digest")


def test_json_strings_keep_their_spelling(tmp_path):
    content = (
        b'{"text": "cut \\ud83d", "label": "2024-01-01"}\n{"text": "b", "label": "2024-01-02"}\n'
    )
    assert train(save(tmp_path, content), ONE_INPUT)[1]["y"] == ["2024-01-01", "2024-01-02"]
    columns = train(save(tmp_path, content.replace(b"\\ud83d", b"")), ONE_INPUT)[1]
    assert columns["y"] == ["2024-01-01", "2024-01-02"]


@pytest.mark.parametrize("form", ["lines", "array", "tfrecord"])
def test_rows_that_each_bring_a_key_are_refused_a_few_at_a_time(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "COLUMNS", 100)
    monkeypatch.setattr(limits, "SPARSE_ROWS", 10)
    rows = [{f"key{n}": 1, "label": n % 2} for n in range(500)]
    forms = {"lines": jsonl(rows), "array": json.dumps(rows), "tfrecord": tfrecord(tmp_path, rows)}
    with pytest.raises(DataError, match="101 columns, over the limit of 100"):
        train(save(tmp_path, forms[form]))


def test_a_list_of_words_is_a_text(tmp_path):
    rows = [{"words": w, "label": n} for n, w in enumerate([["a", "b"], None, ["c", None]])]
    assert train(save(tmp_path, jsonl(rows)), ONE_INPUT)[1]["words"] == ["a b", "", "c"]


SERIES = {"sequence": [[[1, 4], [2, None], [3, 6]], [[7, 8]]], "y": ["a", "b"]}
TS = "# note\n@problemName x\n@classLabel true a b\n@data\n1,2,3:4,?,6:a\n\n7:8:b\n"


def test_sequences_are_steps_of_channels_in_every_format(tmp_path):
    rows = [{"sequence": s, "label": y} for s, y in zip(*SERIES.values(), strict=True)]
    for content in (TS, jsonl(rows), parquet(pa.Table.from_pylist(rows))):
        layout, columns = train(save(tmp_path, content, "data"), ONE_INPUT)
        assert (columns, layout.inputs[0].shape) == (SERIES, (2,))
    unlabelled = save(tmp_path, "@classLabel false\n@data\n7:8\n", "new.ts")
    assert later(unlabelled, layout) == {"sequence": [[[7, 8]]]}
    empty = save(tmp_path, '{"sequence": []}\n{"sequence": null}\n{}\n')
    assert later(empty, layout) == {"sequence": [[], [], []]}


def test_a_flat_list_is_a_sequence_of_one_channel(tmp_path):
    rows = [{"wave": [0.5, 1.5], "label": "a"}, {"wave": [2.5], "label": "b"}]
    layout, columns = train(save(tmp_path, tfrecord(tmp_path, rows)), ONE_INPUT)
    assert (kinds(layout), columns["wave"]) == ({"wave": "sequence"}, [[[0.5], [1.5]], [[2.5]]])
    assert later(save(tmp_path, tfrecord(tmp_path, rows[1:])), layout) == {"wave": [[[2.5]]]}


GOOD = '{"x": [[1, 2]], "label": "a"}\n\n'
FAULTS = {
    "is an HTML or XML page": "<!DOCTYPE html>\n<p>Not found</p>\n",
    "is neither text, Parquet nor TFRecord": bytes(range(1, 256)),
    "is not a whole Parquet file": parquet(pa.table({"x": [1]}))[:-9],
    "its rows are lists, with no names": "[[1, 2], [3, 4]]",
    "line 3: is not valid JSON": GOOD + '{"x": [[1, 2]], "lab\n',
    "line 3: each row must be a JSON object": GOOD + "[1]\n",
    r"line 3: is not valid JSON \(nested too deeply": GOOD + '{"x":' * 50_000 + "\n",
    "line 4: is not valid JSON": '[\n{"x": 1, "label": 1},\n{"x": 1,\n oops}]',
    "line 3: a step of 'x' has 3 values, not 2": GOOD + '{"x": [[1, 2, 3]], "label": "b"}',
    "line 3: 'x' is .*the same kind of list": GOOD + '{"x": [[1, "b"]], "label": "b"}',
    "line 1: 'x' has 6 steps, over the limit": '{"x":[1,2,3,4,5,6],"label":1}\n{"label":2}',
    "line 7: 'x' is not a number": TS.replace("7:8", "7:x"),
    "line 7: has 2 parts": TS.replace("7:8", "7"),
    "line 7: its channels differ in length": TS.replace("7:8", "7:8,9"),
    "line 4: .*before the @data line": TS.replace("@data\n", ""),
    "has time stamps": "@timeStamps true\n" + TS,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_one_line_with_its_place_and_cause(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(limits, "SEQUENCE_STEPS", 5)
    with pytest.raises(DataError, match=f"data(, |: ){cause}") as error:
        train(save(tmp_path, FAULTS[cause], "data"), ONE_INPUT)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("form", ["tfrecord", "jsonl", "parquet"])
def test_a_file_that_is_cut_short_is_not_taken_for_whole(tmp_path, form, pack):
    with pytest.raises(DataError, match=r"damaged or cut short|not a whole|not valid JSON"):
        train(save(tmp_path, pack(WRITERS[form](tmp_path))[:-6]))


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_a_stream_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "START_BYTES", 64)
    monkeypatch.setattr(compression, "ALWAYS_UNPACKED_BYTES", 100)
    monkeypatch.setattr(compression, "MOST_GROWTH", 0)
    with pytest.raises(DataError, match="unpacks to more than"):
        train(save(tmp_path, zstd(WRITERS[form](tmp_path))))


def test_whole_numbers_of_any_length_keep_their_digits(tmp_path):
    ids = [17610521604143693812, 17610521604143693813, 10**40 + 1]
    layout, _ = train(save(tmp_path, jsonl(ROWS)))
    rows = [{**row, "id": one} for row, one in zip(ROWS, ids, strict=True)]
    for content in (jsonl(rows), json.dumps(rows)):
        assert later(save(tmp_path, content), layout, id_column="id")["ids"] == list(map(str, ids))


@pytest.mark.parametrize("joint", [" ", "\t", " , ", ","])
def test_fasttext_lines_are_a_text_and_its_label(tmp_path, joint):
    content = f"__label__a{joint}yes, really\n\n__label__b{joint}no\nlast __label__a\n"
    layout, columns = train(path := save(tmp_path, content, "train.txt"), ONE_INPUT)
    assert columns == {"text": ["yes, really", "no", "last"], "y": ["a", "b", "a"]}
    assert not layout.warnings
    assert later(path, layout) == {"text": ["yes, really", "", "no", "last"]}


def test_several_fasttext_labels_are_a_set(tmp_path):
    path = save(tmp_path, "__label__a __label__b one\n__label__b two\n", "train.txt")
    assert train(path, ONE_INPUT)[1] == {"text": ["one", "two"], "y": [("a", "b"), ("b",)]}


def test_rows_that_an_annotator_turned_down_are_left_out(tmp_path):
    answers = ["accept", "reject", "accept", "ignore"]
    rows = [{"text": f"t{n}", "label": n // 2, "answer": one} for n, one in enumerate(answers)]
    layout, columns = train(path := save(tmp_path, jsonl(rows)), ONE_INPUT)
    assert columns["text"] == ["t0", "t2"]
    assert re.search("line 2: .*left out, like 1 later row", layout.warnings[0])
    assert len(later(path, layout)["text"]) == 4
    assert len(later(path, as_edition_1(layout), labelled=True)["y"]) == 4
    assert train(path, ONE_INPUT, label_column="answer")[1]["y"] == answers


def test_a_blank_column_of_answers_is_an_ordinary_one(tmp_path):
    save(tmp_path, "text,answer,label\nso bad,,a\n", "1.csv")
    save(tmp_path, "text;answer;label\nso good;yes;b\n", "2.csv")
    assert train(tmp_path, column_types={"text": "category"})[1]["answer"] == ["", "yes"]


def test_a_table_that_starts_with_a_sequence_is_not_json(tmp_path):
    path = save(tmp_path, "[[1,2],[3,4]]\ta\n[[5,6]]\tb\n", "a.txt")
    _, columns = train(path, ONE_INPUT, column_names=("wave", "label"))
    assert columns["wave"] == [[[1, 2], [3, 4]], [[5, 6]]]


@pytest.mark.parametrize("form", WRITERS)
def test_damage_gives_rows_or_a_data_error(tmp_path, form):
    rng, content, refused = random.Random(0), WRITERS[form](tmp_path), 0
    for _ in range(25):
        at = rng.randrange(len(content))
        noise = bytes(rng.choices(b'",\n\t{[\\\x00\xff1', k=rng.randrange(3)))
        try:
            train(save(tmp_path, content[:at] + noise + content[at + rng.randrange(9) :], "data"))
        except DataError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused

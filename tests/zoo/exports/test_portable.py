"""zoo export --format=onnx and litert. The conformance suite tries them on every model."""

import gzip
import math
import runpy
import sys

import numpy as np
import pytest

import zoo as library
from input_fns.tokenizers import words
from tests import made_up, portable, random_checkpoints
from tests.commands import approximately, evaluate, refusal, zoo
from tests.input_fns.tokenizers.texts import AWKWARD
from zoo.exports.portable import agreement, bundling, client
from zoo.exports.portable.format import Format

pytestmark = pytest.mark.xdist_group("portable")
each_format = pytest.mark.parametrize("format", portable.FORMATS)


def shipments(count, seed=0):
    """Two columns are named as other inputs and outputs are, and the label needs float64."""
    return [
        {
            "ref": f"r{n}",
            "value": f"${1000 * row['size'] + 5000:,.2f}",
            "terms": ["True", "False", "NA"][n % 3],
            "note": row["note"],
            "seen": f"{13 + n % 15}/{1 + n % 12}/2024",
            "sides": str([n % 5, n % 7]),
            "label": 5e6 + 300 * row["size"],
        }
        for n, row in enumerate(made_up.reviews(count, seed))
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    data = made_up.write_rows(folder / "train.csv", shipments(300))
    flags = {"model": "tabular", "hparams_set": "tiny", "hparams": "hidden=[256]"}
    zoo("train", **flags, data=data, id_column="ref", train_steps=60, model_dir=folder / "run")
    made_up.write_rows(folder / "new.csv", shipments(50, seed=1))
    return folder / "run"


@pytest.fixture(scope="module", params=portable.FORMATS)
def exported(request, run):
    return portable.export(run, request.param)


def test_the_client_reads_a_file_as_zoo_predict_does(run, exported, tmp_path):
    rows = shipments(40, seed=2)
    rows[1] |= {"value": "", "terms": "1", "seen": "2024-02-29 1:30 pm", "sides": "", "note": ""}
    rows[2] |= {"value": "lots", "terms": "maybe", "seen": "soon", "note": " ".join(AWKWARD[:9])}
    path = made_up.write_rows(tmp_path / "new.csv", rows)
    expected = zoo("predict", model_dir=run, data=path).json_lines()
    found = portable.predictions(exported, path)
    for said, wanted in zip(found, expected, strict=True):
        assert said == {k: v if k == "id" else pytest.approx(v, abs=1) for k, v in wanted.items()}
    assert exported.parent.parent == run
    assert not list(exported.parent.glob(".*"))


def test_the_client_warns_of_a_column_that_is_absent_but_not_of_one_in_capitals(exported, tmp_path):
    rows = [{key.upper(): value for key, value in shipments(1)[0].items() if key != "note"}]
    result = portable.run_client(exported, made_up.write_json_lines(tmp_path / "a.ndjson", rows))
    warned = [line for line in result.err.splitlines() if line.startswith("warning: ")]
    assert warned == ["warning: a row has no 'note', which is read as missing"]
    assert result.json_lines()[0]["id"] == "r0"


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('n\ta\n1\t"so ""good""\nreally"\n', ['so "good"\nreally']),
        ('n\ta\n1\t"so" good\n2\t"bad\n', ['"so" good', '"bad']),
        ("a\r\ngood\r\n\r\nbad\r\n", ["good", "", "bad"]),
        ("n;a\n1;x,y\n  \n;\n2;z\n;\n;\n", ["x,y", "", "z"]),
    ],
)
def test_the_clients_tables_keep_their_rows(text, cells):
    assert [row["a"] for row in client.table_rows(text, [*",;\t"], [])] == cells


def test_the_network_takes_raw_columns_under_the_saved_models_names(run, exported):
    model = runpy.run_path(str(exported / "client.py"))["Model"](exported)
    inputs, is_onnx = model.recipe["inputs"], exported.parent.name == "onnx"
    dates = {f"seen_{part}" for part in ("year", "month", "day", "weekday")}
    assert inputs.keys() == {
        "value" + "_" * is_onnx,
        "terms",
        "terms_",
        "tfidf",
        "sides_0",
        "sides_1",
        *dates,
    }
    assert inputs["terms"] == {"dtype": "string", "shape": [None]}
    assert model.recipe["outputs"].keys() == {"value", "low", "high"}
    batch = {
        name: np.zeros([4, *(n or 1 for n in one["shape"][1:])], one["dtype"])
        for name, one in inputs.items()
        if name != "terms"
    }
    said = model._run(batch | {"terms": np.array(["true", "TRUE", "", "N/A"], object)})["value"]
    assert said[0] == said[1] != said[2] == said[3]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"size,other\n1,2\n", "has none of the columns"),
        ("a.csv", b"value,note\n1,a, b\n", "row 0 has more cells than the header"),
        ("a.csv", gzip.compress(b"value"), "save it as UTF-8"),
        ("a.jsonl", b'{"sides": [1, 2]}\n{"sides": [1]}\n', "row 1, column 'sides': has 1 numbers"),
        ("a.jsonl", b'{"sides": [1, 2]}\n\n{cut\n', "line 3"),
    ],
)
def test_the_client_names_what_is_wrong_in_one_line(exported, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    result = portable.run_client(exported, tmp_path / name)
    assert (result.status, result.out) == (1, "")
    assert cause in result.err.splitlines()[-1] and "Traceback" not in result.err


@each_format
def test_quantizing_says_what_became_of_the_size_and_the_score(run, format, tmp_path):
    data = run.with_name("new.csv")
    result = zoo(
        "export", "--quantize", model_dir=run, format=format, data=data, export_dir=tmp_path
    )
    size, score = (line.split() for line in result.err.splitlines() if "Quantizing" in line)
    on_disk = (tmp_path / "1" / size[2]).stat().st_size / 1e6
    assert float(size[7]) == pytest.approx(on_disk, abs=0.006) and on_disk < float(size[4]) / 2
    errors = [
        said["value"] - row["label"]
        for said, row in zip(
            portable.predictions(tmp_path / "1", data), shipments(50, 1), strict=True
        )
    ]
    before, after = float(score[4]), float(score[6].rstrip(","))
    assert before == pytest.approx(evaluate(run, data)["rmse"], rel=1e-3)
    assert after == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-3)
    assert after < 1.2 * before


@pytest.mark.parametrize("format", portable.FORMATS[1:])
def test_an_export_that_answers_otherwise_does_not_appear(run, format, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.exports.portable.lowering._narrow", lambda _: None)
    flags = {"model_dir": run, "format": format, "export_dir": tmp_path}
    assert "tabular cannot be exported to LiteRT" in refusal("export", **flags)
    monkeypatch.undo()
    monkeypatch.setattr("input_fns.features.number.Numbers.encode_portable", shifted)
    assert "its answers differ from the SavedModel's by" in refusal("export", **flags)
    assert not list(tmp_path.iterdir())


def shifted(feature, inputs):
    return feature.encode(feature.receive({k: -v for k, v in inputs.items()}), {})


def test_formats_are_kept_apart_and_a_missing_extra_is_named(run, exported, monkeypatch):
    format = exported.parent.name
    assert "another format" in refusal("export", model_dir=run, export_dir=exported.parent)
    assert "another format" in refusal(
        "export", model_dir=run, format=format, export_dir=run / "export"
    )
    assert "--format=onnx or --format=litert" in refusal("export", "--quantize", model_dir=run)
    assert "client.py" in refusal("predict", model_dir=exported, data="-")
    monkeypatch.setitem(sys.modules, Format.named(format).modules[0], None)
    assert f"pip install '.[{format}]'" in refusal("export", model_dir=run, format=format)


def test_numbers_must_agree_relative_to_their_key_and_one_tie_may_go_either_way():
    rows = [{"label": "a", "p": 0.5, "value": value} for value in (0.0, 2000.0)]
    assert agreement.gap(rows, [rows[0] | {"value": 1.0, "label": "b"}, rows[1]]) == 1 / 2000
    assert agreement.gap(rows, [rows[0] | {"p": 0.75}, rows[1]]) == 0.25
    assert agreement.gap(rows, [row | {"label": "b"} for row in rows]) == math.inf
    assert math.isnan(agreement.gap(rows, [rows[0], rows[1] | {"p": math.nan}]))


def test_a_function_that_needs_another_package_is_not_put_into_a_client():
    with pytest.raises(ValueError, match="would need tensorflow"):
        bundling.bundle([words.split])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "kind"),
    [("bert", "mpnet"), ("tagger", "xlm-roberta"), ("lm", "gpt2"), ("vision", "dinov2")],
)
def test_backbones_and_their_embeddings_are_converted(model, kind, tmp_path):
    pytest.importorskip("tf2onnx"), pytest.importorskip("ai_edge_litert")
    hparams = f"pretrained={random_checkpoints.save(kind, tmp_path)}"
    hparams += ",max_length=12,lora_rank=2" * (model == "tagger")
    zoo("train", model=model, hparams=hparams, train_steps=2, model_dir=tmp_path / "run")
    rows = ["It's raining in Paris, Anna! The quick fox jumps over 12 old smiths.", "a b", ""]
    if model == "vision":
        rows = [np.random.default_rng(n).integers(0, 256, (60, n, 3), np.uint8) for n in (33, 99)]
    original = library.load(tmp_path / "run")
    for format in ("onnx", "litert"):
        folder = portable.export(tmp_path / "run", format)
        assert portable.answers(folder, rows) == approximately(original.predict(rows))
        if model in ("bert", "vision"):
            loaded = runpy.run_path(str(folder / "client.py"))["Model"](folder)
            np.testing.assert_allclose(loaded.embed(rows), original.embed(rows), atol=1e-4)

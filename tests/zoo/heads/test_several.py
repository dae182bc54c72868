"""One run with a class, a number and a set of labels takes three heads through every command."""

import csv
import re
import shutil
import types

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from tests import made_up, portable
from tests.commands import (
    approximately,
    assert_identical,
    checkpoint,
    evaluate,
    read_json,
    refusal,
    zoo,
)
from tests.http_server import serving
from zoo.storage import versions
from zoo.train_op.state import is_state

pytestmark = pytest.mark.xdist_group("several")
PRICE, STEPS = "price (€)", 240
SMALL = "hidden=[48],batch_size=64,learning_rate=0.01,ema_decay=0.95,dropout=0.05,number_bins=12"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("several"), made_up.parcels(1500, seed=1)
    flags = {
        "model": "dnn_classifier",
        "data": made_up.write_json_lines(folder / "train.jsonl", made_up.parcels(4000)),
        "label_columns": f"kind,{PRICE},marks",
        "hparams": SMALL,
        "eval_fraction": 0.25,
        "eval_every": STEPS // 2,
    }
    rows[0]["marks"].append("wet")
    test = made_up.write_rows(folder / "test.csv", rows)
    trained = zoo("train", **flags, train_steps=STEPS, model_dir=folder / "run")
    return types.SimpleNamespace(
        flags=flags,
        folder=folder / "run",
        trained=trained,
        rows=rows,
        test=test,
        metrics=evaluate(folder / "run", test),
        predictions=zoo("predict", model_dir=folder / "run", data=test).json_lines(),
    )


def answered(run, column, *keys):
    pairs = zip(run.rows, run.predictions, strict=True)
    kept = [(row[column], *map(said[column].get, keys)) for row, said in pairs if row[column] != ""]
    return zip(*kept, strict=True)


def test_each_task_is_printed(run):
    for line in (
        "classification for 'kind'",
        f"regression for '{PRICE}'",
        "multilabel for 'marks'",
    ):
        assert f"Task: {line}" in run.trained.err


@pytest.mark.both_versions
def test_the_numbers_metrics_are_those_of_its_predictions(run):
    true, value, low, high = map(np.array, answered(run, PRICE, "value", "low", "high"))
    assert run.metrics[PRICE] == approximately(
        {
            "examples": len(true),
            "loss": run.metrics[PRICE]["loss"],
            "rmse": float(sk.root_mean_squared_error(true, value)),
            "mae": float(sk.mean_absolute_error(true, value)),
            "r2": float(sk.r2_score(true, value)),
            "spearman": float(stats.spearmanr(true, value).statistic),
            "coverage": float(np.mean((low <= true) & (true <= high))),
        }
    )
    assert run.metrics[PRICE]["rmse"] < 185  # the noise alone gives 155
    assert 0.87 < run.metrics[PRICE]["coverage"] < 0.93


def test_an_interval_is_wider_where_the_noise_is_larger(run):
    weights = np.array([row["weight"] for row in run.rows])
    widths = np.array([one[PRICE]["high"] - one[PRICE]["low"] for one in run.predictions])
    assert widths[weights > 3].mean() > 1.5 * widths[weights < 1].mean()


@pytest.mark.both_versions
def test_the_sets_metrics_are_those_of_its_predictions(run):
    true, said, probabilities = answered(run, "marks", "labels", "probabilities")
    binarizer, found = MultiLabelBinarizer().fit(true), run.metrics["marks"]
    pair = binarizer.transform(true), binarizer.transform(said)
    for average in ("micro", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(sk.f1_score(*pair, average=average))
    scores = np.transpose(sk.precision_recall_fscore_support(*pair, zero_division=0))
    for label, expected in zip(binarizer.classes_, scores, strict=True):
        assert list(found["per_class"][label].values())[:4] == pytest.approx(expected)
    known = list(probabilities[0])
    losses = [
        sk.log_loss([label in one for one in true], [p[label] for p in probabilities])
        for label in known
    ]
    assert found["loss"] == pytest.approx(sum(losses), rel=1e-4)
    assert found["micro_f1"] > 0.9
    assert [] in said

    thresholds = {label: found["per_class"][label]["threshold"] for label in known}
    assert set(thresholds.values()) != {0.5}
    for labels, p in zip(said, probabilities, strict=True):
        assert labels == sorted((x for x in p if p[x] >= thresholds[x]), key=p.get, reverse=True)


def test_a_missing_class_is_left_out_and_the_loss_adds_up(run):
    true, said = answered(run, "kind", "label")
    assert run.metrics["kind"]["examples"] == len(true) < run.metrics["examples"] == len(run.rows)
    assert run.metrics["kind"]["accuracy"] == pytest.approx(sk.accuracy_score(true, said))
    assert run.metrics["kind"]["accuracy"] > 0.95
    parts = [run.metrics[column] for column in ("kind", PRICE, "marks")]
    total = sum(part["loss"] * part["examples"] for part in parts) / len(run.rows)
    assert run.metrics["loss"] == pytest.approx(total, rel=1e-4)


def test_a_resumed_run_keeps_its_tasks_and_equals_an_unbroken_one(run, tmp_path):
    zoo("train", **run.flags, train_steps=STEPS // 2, model_dir=tmp_path)
    assert "--task is unset there" in refusal(
        "train", **run.flags, task="regression", model_dir=tmp_path
    )
    zoo("train", **run.flags, train_steps=STEPS, model_dir=tmp_path)
    assert_identical(checkpoint(tmp_path, STEPS), checkpoint(run.folder, STEPS))
    assert read_json(tmp_path, "metrics.json") == read_json(run.folder, "metrics.json")


@pytest.mark.slow
def test_micro_batches_on_replicas_equal_one_batch_and_a_weight_of_0_learns_nothing(run, tmp_path):
    plain = "hidden=[8],dropout=0,category_dropout=0,optimizer=sgd,learning_rate=0.1"
    plain += ",target_weights={marks: 0, kind: 3}"
    flags = {**run.flags, "train_steps": 5}
    zoo("train", **flags | {"hparams": f"{plain},batch_size=24"}, model_dir=tmp_path / "whole")
    parts = {"hparams": f"{plain},batch_size=8,accumulate_steps=3", "cpu_replicas": 2}
    zoo("train", **flags | parts, model_dir=tmp_path / "parts")
    whole, split = checkpoint(tmp_path / "whole", 5), checkpoint(tmp_path / "parts", 5)
    for name in (name for name in whole if not is_state(name)):
        np.testing.assert_allclose(split[name], whole[name], atol=1e-5, err_msg=name)
    assert not whole["logits/marks/bias"].any()
    assert whole["logits/kind/bias"].all()


def test_a_moved_run_exports_its_calibration_without_its_data(run, tmp_path):
    moved = shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("export"))
    export = zoo("export", model_dir=moved).out.strip()
    row, expected = run.rows[0], run.predictions[0]
    served = tf.saved_model.load(export).signatures["serving_default"](
        **{name: tf.constant([row[name]]) for name in ("size", "weight", "colour")}
    )
    for key, value in expected[PRICE].items():
        assert served[f"price_{key}"].numpy() == pytest.approx([value], rel=1e-5)
    assert served["kind_label"].numpy()[0].decode() == expected["kind"]["label"]
    assert [x.decode() for x in served["marks_labels"].numpy()[0] if x] == expected["marks"][
        "labels"
    ]


def test_the_server_regresses_and_classifies_each_column(run):
    examples = [{name: run.rows[0][name] for name in ("size", "weight", "colour")}]

    def results(verb, signature):
        body = {"signature_name": signature, "examples": examples}
        with serving(run.folder / "export" / "1") as client:
            return client.post(body, f":{verb}").json["results"][0]

    expected = approximately(run.predictions[0])
    assert results("regress", "price/regression") == expected[PRICE]["value"]
    assert dict(results("classify", "marks/classification")) == expected["marks"]["probabilities"]


@pytest.mark.parametrize("format", portable.FORMATS)
def test_another_runtime_gives_every_heads_answers_and_scores(run, format, tmp_path):
    flags = {"model_dir": run.folder, "format": format, "export_dir": tmp_path}
    said = re.findall(r"took (.+) from (\S+) to (\S+),", zoo("export", **flags, data=run.test).err)
    assert portable.predictions(tmp_path / "1", run.test) == approximately(run.predictions)
    assert [name for name, *_ in said] == ["accuracy:kind", f"rmse:{PRICE}", "micro_f1:marks"]
    for name, *scores in said:
        metric, column = name.split(":")
        assert list(map(float, scores)) == pytest.approx(
            [run.metrics[column][metric]] * 2, rel=1e-3
        )


def test_tf_servings_own_classes_read_the_warm_up_requests(run):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    records = tf.data.TFRecordDataset(str(run.folder / "export" / "1" / versions.WARMUP))
    found = {}
    for log in map(logs.PredictionLog.FromString, records.as_numpy_iterator()):
        kind = log.WhichOneof("log_type")
        found[getattr(log, kind).request.model_spec.signature_name] = kind
    assert found == {
        "serving_default": "predict_log",
        "raw": "predict_log",
        "kind/classification": "classify_log",
        "price/regression": "regress_log",
        "marks/classification": "classify_log",
    }


def test_csv_output_has_a_column_for_each_key(run, tmp_path):
    zoo("predict", model_dir=run.folder, data=run.test, output=tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8") as file:
        first = next(csv.DictReader(file))
    assert float(first[f"{PRICE}.low"]) == run.predictions[0][PRICE]["low"]
    assert first["kind.label"] == run.predictions[0]["kind"]["label"]
    assert "marks.labels" in first


def test_the_report_has_each_heads_sections_and_the_worst_rows(run):
    page = (run.folder / "report.html").read_text("utf-8")
    for title in (
        "Classes for kind",
        f"Largest errors for {PRICE}",
        "Labels for marks",
        "Residuals",
    ):
        assert title in page
    found = read_json(run.folder, "mistakes.json")[PRICE]
    errors = np.abs(np.subtract(found["points"]["label"], found["points"]["value"]))
    assert abs(found["worst"][0]["label"] - found["worst"][0]["value"]) == errors.max()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"hparams": "target_weights={kinds: 2}"}, "no label column; the nearest is 'kind'"),
        ({"best_metric": "rmse"}, f"the nearest is 'rmse:{PRICE}'"),
        ({"model": "tagger", "hparams": None}, "--label_columns is for models that give one"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(run, tmp_path, flags, cause):
    assert cause in refusal("train", **run.flags | flags, model_dir=tmp_path / "run")

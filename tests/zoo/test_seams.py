"""A feature and a head, each in one file of tests/zoo/outside, get every command."""

import pathlib
import sys

import numpy as np
import pytest
import tensorflow as tf

import zoo as library
from input_fns import features, targets
from input_fns.features.feature import Feature
from input_fns.schema import Schema
from input_fns.sources.source import Column, Layout, ReaderOptions
from input_fns.targets.target import Target
from tests import made_up
from tests.commands import evaluate, read_json, refusal, zoo
from zoo.heads.head import Head
from zoo.models import dnn_classifier

MODULE = {"user_module": "tests.zoo.outside"}


def forget_the_module():
    for family, name in ((Feature, "colour"), (Target, "amount"), (Head, "amount")):
        family.members.pop(name, None)
    homes = (MODULE["user_module"], "input_fns.features.colour", "input_fns.targets.amount")
    for name in [name for name in sys.modules if name.startswith(homes)]:
        del sys.modules[name]
    vars(sys.modules["tests.zoo"]).pop("outside", None)


@pytest.fixture(autouse=True)
def as_in_a_new_process():
    yield
    forget_the_module()


def paints(count, seed):
    """The price needs both the new kind of column and an ordinary one. No colour comes twice."""
    random = np.random.default_rng(seed)
    colours, litres = random.integers(256, size=(count, 3)), random.integers(1, 6, count)
    return [
        {
            "paint": f"#{bytes(rgb.tolist()).hex()}",
            "litres": int(n),
            "label": float(rgb[0] + 40 * n),
        }
        for rgb, n in zip(colours, litres, strict=True)
    ]


def test_a_new_feature_and_a_new_head_train_evaluate_export_and_predict(tmp_path):
    run, rows = tmp_path / "run", paints(50, seed=1)
    train = made_up.write_rows(tmp_path / "train.csv", paints(600, seed=0))
    test = made_up.write_json_lines(tmp_path / "test.jsonl", rows)
    zoo(
        "train",
        "--column_types=paint=colour,label=amount",
        "--hparams=hidden=[32],dropout=0,learning_rate=0.02,ema_decay=0.9",
        **MODULE,
        model="dnn_classifier",
        data=train,
        train_steps=200,
        model_dir=run,
    )
    assert read_json(run, "config.json")["best_metric"] == "mae"

    printed = zoo("predict", **MODULE, model_dir=run, data=test).json_lines()
    values = [prediction["value"] for prediction in printed]
    error = np.mean(np.abs(np.subtract(values, [row["label"] for row in rows])))
    assert error < 8  # without the colours it would be 64
    assert evaluate(run, test, **MODULE)["mae"] == pytest.approx(error, rel=1e-3)
    assert [one["value"] for one in library.load(run).predict(rows)] == pytest.approx(values)

    export = zoo("export", **MODULE, model_dir=run, export_dir=tmp_path / "export").out.strip()
    forget_the_module()
    served = tf.saved_model.load(export).signatures["serving_default"](
        paint=tf.constant([row["paint"] for row in rows]),
        litres=tf.constant([row["litres"] for row in rows], tf.float32),
    )
    np.testing.assert_allclose(served["value"], values, rtol=1e-5)

    assert "--user_module" in refusal("evaluate", model_dir=run, data=test)
    assert zoo("report", model_dir=run).out.strip() == str(run / "report.html")


def test_the_new_head_suits_any_model_that_classifies(tmp_path):
    rows = [{"text": f"item {n} costs {'abcdefghij'[n % 10]}", "label": n % 10} for n in range(200)]
    data = made_up.write_rows(tmp_path / "rows.csv", rows)
    flags = {"model": "swem", "hparams_set": "tiny", "column_types": "label=amount", **MODULE}
    zoo("train", **flags, data=data, train_steps=150, model_dir=tmp_path / "run")
    assert evaluate(tmp_path / "run", data, **MODULE)["mae"] < 1  # a constant would be 2.5


@pytest.fixture
def built_in(monkeypatch):
    """As if the same files had been put into the package."""
    folder = str(pathlib.Path(__file__).with_name("outside"))
    for package in (features, targets):
        monkeypatch.setattr(package, "__path__", [*package.__path__, folder])


def test_a_file_in_the_package_is_found_with_no_other_edit(tmp_path, built_in):
    data, run = made_up.write_rows(tmp_path / "paints.csv", paints(100, seed=0)), tmp_path / "run"
    flags = {"model": "dnn_classifier", "column_types": "paint=colour,label=amount"}
    zoo("train", **flags, hparams_set="tiny", data=data, train_steps=2, model_dir=run)
    schema = read_json(run, "config.json")["schema"]
    assert (list(schema["features"]), schema["target"]["name"]) == (["number", "colour"], "amount")

    forget_the_module()
    assert len(zoo("predict", model_dir=run, data=data).json_lines()) == 100


def test_a_feature_takes_settings_of_its_own_from_the_hparams(built_in):
    layout = Layout(inputs=(Column("paint", "colour"),))
    options = ReaderOptions(column_types={"paint": "colour"})
    stored = dnn_classifier.DATA.draft(layout, {"gamma": 2.2, "min_count": 5}, options).to_json()
    assert stored["features"]["colour"]["settings"] == {"gamma": 2.2}
    assert Schema.from_json(stored).features[0].settings.gamma == 2.2

import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics as sk

import input_fns
from input_fns.sources.source import Layout
from input_fns.store.shards import Shards, ShardWriter
from input_fns.targets.regression import Quantity
from tests import made_up
from tests.commands import evaluate, read_json, zoo
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator
from zoo.heads import regression_losses
from zoo.hparams import HParams
from zoo.models import dnn_classifier

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=2000)


def objective(folder, values, loss="auto", **hparams):
    writer = ShardWriter(str(folder))
    writer.add({"values": tf.constant(values, tf.float64)})
    writer.close()
    fitted = Quantity(Layout()).fit(Shards.open(str(folder)))
    return regression_losses.choose("y", fitted, HParams(regression_loss=loss, **hparams))


def huber(true, value, delta):
    error = np.abs(true - value)
    return np.mean(np.where(error < delta, error**2 / 2, delta * (error - delta / 2)))


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "poisson", "log"])
def test_each_loss_is_the_published_one_up_to_its_unit(tmp_path, loss):
    true = RANDOM.poisson(30 * np.exp(NORMAL / 2)).astype(np.float64)
    chosen, output = objective(tmp_path, true, loss, huber_delta=0.7), tf.constant(NORMAL[::-1] / 2)
    value, (_, unit) = chosen.unscaled(chosen.estimate(output)).numpy(), chosen.center_and_unit()
    logs = np.arcsinh(np.divide([true, value], chosen.labels.log_unit))
    expected = {
        "squared": lambda: sk.mean_squared_error(true, value) / true.var(),
        "absolute": lambda: sk.mean_absolute_error(true, value) / unit,
        "huber": lambda: huber(true, value, 0.7 * unit) / unit**2,
        "poisson": lambda: sk.mean_poisson_deviance(true, value) * true.mean() / true.var(),
        "log": lambda: sk.mean_squared_error(*logs) / logs[0].var(),
    }[loss]()
    assert np.mean(chosen.losses(output, chosen.scaled(tf.constant(true)))) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("values", "loss"),
    [
        (NORMAL, "squared"),
        (1e6 + np.exp(NORMAL / 2), "squared"),
        (RANDOM.geometric(0.05, 2000), "poisson"),
        (np.exp(2 * NORMAL) * (RANDOM.random(2000) < 0.3), "poisson"),
        (np.exp(2 * NORMAL), "log"),
        (np.sinh(3 * NORMAL), "log"),
    ],
)
def test_the_loss_suits_the_skew_of_the_labels(tmp_path, values, loss):
    assert objective(tmp_path, values.astype(float)).name == loss


def test_poisson_refuses_negative_labels(tmp_path):
    with pytest.raises(ZooError, match="'y' goes down to -3"):
        objective(tmp_path, NORMAL, "poisson")


def curve(count, seed, in_units):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, count)
    labels = in_units(x + 0.1 * random.normal(size=count))
    return [{"x": a, "label": b} for a, b in zip(x.tolist(), labels.tolist(), strict=True)]


@pytest.mark.parametrize(
    ("in_units", "back"),
    [
        (lambda z: 1.7e12 + z, lambda y: y - 1.7e12),
        (lambda z: 1e-9 * np.exp(4 * z), lambda y: np.log(y / 1e-9) / 4),
    ],
    ids=["far from zero", "tiny and skewed"],
)
def test_predictions_are_in_the_users_units_whatever_their_scale(tmp_path, in_units, back):
    rows = curve(500, 1, in_units)
    flags = {"model": "dnn_classifier", "hparams": "hidden=[32],dropout=0,ema_decay=0.9"}
    data = made_up.write_rows(tmp_path / "train.csv", curve(2000, 0, in_units))
    zoo("train", **flags, data=data, train_steps=200, eval_every=200, model_dir=tmp_path / "run")
    test = made_up.write_rows(tmp_path / "test.csv", rows)
    said = zoo("predict", model_dir=tmp_path / "run", data=test).json_lines()
    assert list(said[0]) == ["value", "low", "high"]
    value, low, high = np.transpose([list(one.values()) for one in said])
    true = np.array([row["label"] for row in rows])
    assert np.std(back(value) - back(true)) < 0.125  # the noise alone gives 0.1
    assert 0.83 < np.mean((low <= true) & (true <= high)) < 0.96


@pytest.mark.slow
def test_a_rating_is_regressed_on_request_and_other_weights_say_whose_interval_they_have(tmp_path):
    rows = [{"text": f"item {n} rates {'abcde'[n % 5]}", "label": 1 + n % 5} for n in range(200)]
    data, run = made_up.write_rows(tmp_path / "rows.csv", rows), tmp_path / "run"
    flags = {"model": "swem", "hparams_set": "tiny", "data": data, "model_dir": run}
    zoo("train", **flags, task="regression", train_steps=50)
    zoo("train", **flags, train_steps=100)
    assert read_json(run, "config.json")["best_metric"] == "rmse"
    assert evaluate(run, data)["mae"] < 0.5  # a constant would be 1.2
    assert "averaged weights of step" in zoo("export", model_dir=run, weights="raw").err

    flags |= {"data": made_up.write_rows(data, rows[::3]), "model_dir": tmp_path / "warm"}
    warm = zoo("train", **flags, task="regression", warm_start_from=run, train_steps=1)
    assert "left as new: logits/kernel" in warm.err  # its outputs were on another scale


@pytest.mark.both_versions
def test_a_plain_estimator_regresses_when_its_data_is_asked_to(tmp_path):
    path = made_up.write_rows(tmp_path / "rows.csv", curve(400, 0, lambda z: 1000 * z))
    with pytest.raises(input_fns.DataError, match=r"looks continuous.*--task=regression"):
        input_fns.Data(path, "table", tmp_path / "schema")
    options = input_fns.ReaderOptions(task="regression")
    data = input_fns.Data(path, "table", tmp_path / "schema", options=options)
    hparams = dnn_classifier.DnnClassifierHParams(hidden=(16,), learning_rate=0.02, ema_decay=0.0)
    params = {"hparams": hparams, "schema": data.schema}
    estimator = Estimator(dnn_classifier.model_fn, str(tmp_path / "run"), params=params)
    estimator.train(data.training_input_fn(32), steps=80)
    alone, together = (estimator.evaluate(data.evaluation_input_fn(size)) for size in (1, 50))
    np.testing.assert_allclose(alone["rows"], together["rows"], rtol=1e-3, atol=1e-2)
    assert alone["rmse"] < 300  # a constant would be 1,150

"""make_spec and build_train_op in a plain Estimator, as a user would build one."""

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op import toy
from tests.zoo.train_op.reference import BIAS, KERNEL, TABLE, Trainer, loss_and_gradients
from tests.zoo.train_op.toy import INITIAL, STATISTIC, assert_close, batches, joined, poisoned
from zoo import build_train_op, make_spec
from zoo.base.errors import ZooError
from zoo.bridge.estimator import (
    Estimator,
    EstimatorSpec,
    ModeKeys,
    RunConfig,
    ServingInputReceiver,
    WarmStartSettings,
)
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.averaging import average_name
from zoo.train_op.non_finite import NonFiniteError

v1 = tf.compat.v1
SETTINGS = {"learning_rate": 0.1, "ema_decay": 0.9}
IDS = np.arange(toy.ROWS)


def model_fn(features, labels, mode, params):
    outputs = toy.network(features["ids"])
    if mode == ModeKeys.PREDICT:
        return make_spec(mode, params, predictions={"outputs": outputs})
    loss, weight = toy.loss_and_weight(outputs, features)
    return make_spec(mode, params, loss=loss, weight=weight)


def estimator(folder, params, function=model_fn, warm_start=None, **config):
    config = RunConfig(save_summary_steps=0, log_step_count_steps=None, **config)
    return Estimator(function, str(folder), config, params, warm_start)


def feeding(data):
    columns = {key: np.stack([batch[key] for batch in data]) for key in data[0]}
    return lambda: tf.data.Dataset.from_tensor_slices(columns)


def predict(model):
    results = model.predict(feeding([{"ids": IDS}]))
    return np.stack([result["outputs"] for result in results])


def outputs_of(weights):
    return weights[TABLE] @ weights[KERNEL] + weights[BIAS]


def saved(path):
    reader = tf.train.load_checkpoint(str(path))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def serving_input():
    ids = v1.placeholder(tf.int64, [None])
    return ServingInputReceiver({"ids": ids}, {"ids": ids})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Six good steps with a bad one among them, and NumPy's answer for the good ones alone."""
    data, trainer = batches(6), Trainer(INITIAL, TrainOpHParams(**SETTINGS))
    for batch in data:
        trainer.step(batch)
    model = estimator(tmp_path_factory.mktemp("run"), SETTINGS)
    model.train(feeding([*data[:3], poisoned(data[0]), *data[3:]]))
    assert np.abs(outputs_of(trainer.averages) - outputs_of(trainer.weights)).max() > 0.01
    return model, trainer


@pytest.mark.both_versions
def test_a_plain_estimator_skips_a_non_finite_step(trained):
    model, trainer = trained
    assert_close(
        saved(model.model_dir), trainer.weights | {"global_step": 7, "train_op/skipped": 1}
    )


@pytest.mark.both_versions
def test_evaluation_and_prediction_use_the_averages_from_the_first_batch(trained):
    model, trainer = trained
    data = batches(1, seed=5)
    expected = loss_and_gradients(trainer.averages, data[0])[0]
    assert_close(model.evaluate(feeding(data)), {"loss": expected, "global_step": 7})
    np.testing.assert_allclose(predict(model), outputs_of(trainer.averages), atol=1e-5)


@pytest.mark.both_versions
def test_the_export_holds_averaged_weights_and_no_optimizer_state(trained, tmp_path):
    model, trainer = trained
    export = model.export_saved_model(str(tmp_path), serving_input).decode()
    loaded = tf.saved_model.load(export)
    served = loaded.signatures["serving_default"](ids=tf.constant(IDS))["outputs"]
    np.testing.assert_allclose(served, outputs_of(trainer.averages), atol=1e-5)
    variables = saved(f"{export}/variables/variables")
    assert set(variables) == {*INITIAL, STATISTIC, "global_step"}
    np.testing.assert_array_equal(variables[STATISTIC], saved(model.model_dir)[STATISTIC])


def test_ema_decay_zero_restores_raw_weights_from_a_checkpoint_with_averages(trained):
    model, trainer = trained
    actual = predict(estimator(model.model_dir, {"ema_decay": 0}))
    np.testing.assert_allclose(actual, outputs_of(trainer.weights), atol=1e-5)


def test_the_evaluation_loss_does_not_depend_on_the_batch_size(trained):
    model, trainer = trained
    data = batches(300, size=2, seed=6)
    data[0]["weights"][:] = data[7]["weights"][:] = 0
    expected = loss_and_gradients(trainer.averages, joined(data))[0]
    assert model.evaluate(feeding(data))["loss"] == pytest.approx(expected, rel=1e-5)


def test_frozen_variables_are_restored_raw_after_a_warm_start(trained, tmp_path):
    source, trainer = trained
    warm_start = WarmStartSettings(source.model_dir)
    model = estimator(tmp_path, SETTINGS | {"train_only": "logits"}, warm_start=warm_start)
    model.train(feeding(batches(1)))
    state = saved(tmp_path)
    expected = {name: 0.1 * trainer.weights[name] + 0.9 * state[name] for name in INITIAL}
    np.testing.assert_allclose(predict(model), outputs_of(expected), atol=1e-5)
    (at_step_0,) = model.predict(
        feeding([{"ids": IDS}]), None, None, str(tmp_path / "model.ckpt-0"), False
    )
    np.testing.assert_allclose(at_step_0["outputs"], outputs_of(trainer.weights), atol=1e-5)


def test_a_checkpoint_without_averages_gives_raw_weights_and_a_warning(tmp_path, caplog):
    estimator(tmp_path, {}).train(feeding(batches(1)))
    actual = predict(estimator(tmp_path, SETTINGS))
    np.testing.assert_allclose(actual, outputs_of(saved(tmp_path)), atol=1e-5)
    assert "holds no averaged weights" in caplog.text


@pytest.mark.both_versions
def test_a_run_of_bad_steps_raises_a_zoo_error_before_that_step_is_saved(tmp_path):
    model = estimator(tmp_path, SETTINGS | {"max_skipped_steps": 2}, save_checkpoints_steps=2)
    good = batches(2)
    with pytest.raises(NonFiniteError, match=f"2 steps in a row .* of {TABLE}") as raised:
        model.train(feeding(good + [poisoned(good[0])] * 5))
    assert isinstance(raised.value, ZooError) and "\n" not in str(raised.value)
    state = saved(tmp_path)
    assert state["global_step"] == 2
    assert all(np.isfinite(value).all() for value in state.values())


def test_build_train_op_works_in_a_users_own_spec(tmp_path):
    def own_model_fn(features, labels, mode, params):
        loss, weight = toy.loss_and_weight(toy.network(features["ids"]), features)
        train_op = build_train_op(loss, params, weight=weight)
        finite = tf.where(tf.math.is_finite(loss), loss, 0.0)
        return EstimatorSpec(mode, loss=finite, train_op=train_op)

    model = estimator(tmp_path, {"max_skipped_steps": 2}, own_model_fn, save_checkpoints_steps=1)
    good = batches(1)[0]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"that of {TABLE}"):
        model.train(feeding([poisoned(good), good, poisoned(good), poisoned(good)]))
    assert_close(saved(tmp_path), {"global_step": 3, "train_op/updates": 1})


@pytest.mark.parametrize("mode", [ModeKeys.TRAIN, ModeKeys.EVAL, ModeKeys.PREDICT])
def test_a_spec_without_what_its_mode_needs_is_refused(mode):
    with pytest.raises(ZooError, match="make_spec needs"):
        make_spec(mode, {})


@pytest.mark.both_versions
@pytest.mark.parametrize("accumulate_steps", [1, 2])
def test_two_replicas_equal_one(accumulate_steps, tmp_path):
    """Weights, moments and averages, with clipping, unequal weights and a NaN on one replica."""
    params = SETTINGS | {"accumulate_steps": accumulate_steps, "clip_threshold": 0.5, "l2": 0.01}
    halves = batches(16)
    halves[5] = poisoned(halves[5])
    one = toy.Toy(params).train([joined(halves[i : i + 2]) for i in range(0, 16, 2)])
    with tf.Graph().as_default():  # the eager context has one CPU, and cannot be given another
        strategy = v1.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])
    two = estimator(
        tmp_path,
        params,
        train_distribute=strategy,
        eval_distribute=strategy,
        session_config=v1.ConfigProto(device_count={"CPU": 2}),
    )
    two.train(feeding(halves), max_steps=8 // accumulate_steps)
    assert one["train_op/skipped"] == 1
    assert_close(saved(tmp_path), one)
    averages = {name: one[average_name(name)] for name in INITIAL}
    expected = loss_and_gradients(averages, joined(halves[:4]))[0]
    assert two.evaluate(feeding(halves[:4]))["loss"] == pytest.approx(expected, rel=1e-4)

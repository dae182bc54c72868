"""Each finding comes from a real run that was made sick in that way."""

import logging
import time

import numpy as np
import pytest
import tensorflow as tf

import hooks
from hooks import journal
from tests.hooks.tiny import BATCH, Killed, Tiny, kill_at, made_up, v1

SGD = v1.train.GradientDescentOptimizer
RECORDS_OR_NOT = pytest.mark.parametrize("records", [True, False], ids=["recorded", "found"])


def findings(folder):
    return {each["kind"]: each for each in journal.read(str(folder), journal.FINDINGS)}


def layers(folder):
    return {kind: each["layer"] for kind, each in findings(folder).items()}


def examine(folder, steps, **sickness):
    Tiny(folder, **sickness).train(steps, [hooks.DoctorHook(folder)])
    return layers(folder)


def squared_error(labels, logits):
    return tf.square(logits - tf.one_hot(labels, 2))


def with_gradient_scaled(layer, factor):
    """Scales what flows back through a layer's output, and leaves the output as it is."""

    @tf.custom_gradient
    def scale(values):
        return tf.identity(values), lambda gradient: gradient * factor()

    return lambda name, values: scale(values) if name == layer else values


@RECORDS_OR_NOT
def test_a_healthy_run_gets_no_finding(tmp_path, records):
    tiny = Tiny(tmp_path, records=records, clip=1.0)
    monitors = tiny.monitors()
    for steps in (30, 120, 250):
        tiny.train(steps, monitors.hooks)
        monitors.record_evaluation(steps, tiny.evaluate(made_up(200, seed=5)))
    assert findings(tmp_path) == {}


@RECORDS_OR_NOT
def test_exploding_gradients_name_the_layer_where_they_are_largest(tmp_path, records):
    def growth():
        return 1.5 ** tf.cast(v1.train.get_global_step(), tf.float32)

    meddle = with_gradient_scaled("dense1", growth)
    assert examine(tmp_path, 60, meddle=meddle, records=records) == {
        "exploding_gradients": "dense1"
    }


def test_huge_initial_weights_explode_the_gradients_behind_them(tmp_path):
    found = examine(tmp_path, 5, gains={"dense2": 1e4, "logits": 1e4}, records=True)
    assert found == {"exploding_gradients": "dense1"}


def test_a_deep_sigmoid_network_has_vanishing_gradients_in_its_first_layer(tmp_path):
    found = examine(tmp_path, 30, hidden=(8,) * 10, activation=tf.sigmoid, optimizer=SGD)
    assert found == {"vanishing_gradients": "dense1"}


@RECORDS_OR_NOT
def test_dead_units_name_the_dead_layer_and_not_those_it_starves(tmp_path, records):
    found = examine(tmp_path, 60, hidden=(16, 16, 16), biases={"dense2": -20}, records=records)
    assert found == {"dead_units": "dense2"}
    assert "16 of its 16 units" in findings(tmp_path)["dead_units"]["evidence"]


def test_too_high_a_learning_rate_diverges_and_names_the_fastest_layer(tmp_path):
    class FastLastLayer(SGD):
        def apply_gradients(self, pairs, *args, **kwargs):
            scaled = [(g * (1 if "logits" in v.name else 1e-9), v) for g, v in pairs]
            return super().apply_gradients(scaled, *args, **kwargs)

    found = examine(
        tmp_path, 12, optimizer=FastLastLayer, learning_rate=3.0, loss=squared_error, records=True
    )
    assert found["diverging_loss"] == "logits"


@RECORDS_OR_NOT
def test_updates_too_small_name_the_layer_that_still_moves_most(tmp_path, records):
    found = examine(tmp_path, 50, learning_rate=1e-7, gains={"dense2": 0.1}, records=records)
    assert found == {"tiny_updates": "dense2"}


def test_a_long_warm_up_is_not_taken_for_updates_too_small(tmp_path):
    def warming_up(rate):
        return v1.train.AdamOptimizer(rate * tf.cast(v1.train.get_global_step() + 1, tf.float32))

    assert examine(tmp_path, 100, optimizer=warming_up, learning_rate=1e-8) == {}


def test_clipping_on_every_step_names_the_layer_with_the_largest_gradient(tmp_path):
    meddle = with_gradient_scaled("dense1", lambda: 30.0)
    assert examine(tmp_path, 60, meddle=meddle, clip=0.01, records=True) == {
        "constant_clipping": "dense1"
    }


def test_a_variable_with_no_gradient_is_named(tmp_path):
    def cut(name, values):
        return tf.stop_gradient(values) if name == "dense1" else values

    assert examine(tmp_path, 2, meddle=cut) == {"no_gradient": "dense1"}
    assert "dense1/kernel, dense1/bias" in findings(tmp_path)["no_gradient"]["message"]


@pytest.mark.both_versions
@RECORDS_OR_NOT
def test_the_first_non_finite_tensor_is_found_on_a_step_that_is_not_inspected(tmp_path, records):
    def overflow_once(name, values):
        if name != "dense2":
            return values
        return values + tf.where(tf.equal(v1.train.get_global_step(), 6), np.inf, 0.0)

    with pytest.raises(v1.train.NanLossDuringTrainingError):
        examine(tmp_path, 20, meddle=overflow_once, records=records)
    finding = findings(tmp_path)["non_finite"]
    assert (finding["layer"], finding["step"]) == ("dense2", 7)
    assert "the output of dense2" in finding["evidence"]
    assert "batch" not in finding["evidence"]


@RECORDS_OR_NOT
def test_a_nan_that_arises_going_backward_is_traced_to_its_layer(tmp_path, records):
    meddle = with_gradient_scaled("dense1", lambda: np.nan)
    with pytest.raises(v1.train.NanLossDuringTrainingError):
        examine(tmp_path, 5, meddle=meddle, activation=tf.tanh, records=records)
    assert layers(tmp_path) == {"non_finite": "dense1"}


@pytest.mark.both_versions
@pytest.mark.parametrize("sick", ["dense1", "dense2", "dense3"])
def test_a_non_finite_tensor_is_found_among_several_devices(tmp_path, sick):
    def spread(name, values):
        values += tf.where(tf.equal(v1.train.get_global_step(), 4) & (name == sick), np.inf, 0.0)
        layer[0] = name
        return values

    def activation(values):
        with tf.device(f"/cpu:{int(layer[0] == 'dense2')}"):
            return tf.nn.relu(values)

    layer, config = [""], v1.ConfigProto(device_count={"CPU": 2})
    settings = {"meddle": spread, "activation": activation, "session_config": config}
    with pytest.raises(v1.train.NanLossDuringTrainingError):
        examine(tmp_path, 9, hidden=(8, 8, 8), **settings)
    assert layers(tmp_path) == {"non_finite": sick}


def test_a_healthy_run_has_no_finding_when_functions_run_eagerly(tmp_path, request):
    tf.config.run_functions_eagerly(True)
    request.addfinalizer(lambda: tf.config.run_functions_eagerly(False))
    assert examine(tmp_path, 20, records=True) == {}


def test_a_nan_in_the_data_is_blamed_on_the_data(tmp_path):
    x, y = made_up(512)
    x[3 * BATCH + 1, 2] = np.nan
    with pytest.raises(v1.train.NanLossDuringTrainingError):
        examine(tmp_path, 20, data=(x, y), activation=tf.tanh, records=True)
    finding = findings(tmp_path)["non_finite"]
    assert (finding["layer"], finding["step"]) == ("dense1", 4)
    assert "the batch itself" in finding["evidence"]


def test_memorising_random_labels_is_overfitting_in_the_largest_layer(tmp_path):
    x, _ = made_up(264)
    y = np.random.default_rng(2).integers(2, size=264).astype(np.int32)
    tiny = Tiny(tmp_path, hidden=(32, 32), data=(x[:64], y[:64]))
    for steps in (5, 60, 120):
        monitors = tiny.monitors()  # New each time: the earlier evaluations come from the files.
        tiny.train(steps, monitors.hooks)
        monitors.record_evaluation(steps, tiny.evaluate((x[64:], y[64:])))
    assert layers(tmp_path) == {"overfitting": "dense2"}


@pytest.mark.parametrize(("accuracy", "expected"), [(0.88, set()), (0.78, {"overfitting"})])
def test_a_rising_validation_loss_is_overfitting_only_if_accuracy_falls(
    tmp_path, accuracy, expected
):
    doctor = hooks.DoctorHook(tmp_path)
    Tiny(tmp_path).train(100, [doctor])
    for step, loss, score in ((40, 0.3, 0.9), (70, 0.6, accuracy), (100, 0.9, accuracy)):
        doctor.record_evaluation(step, {"loss": loss, "accuracy": score, "examples": 500})
    assert set(findings(tmp_path)) == expected


def test_a_slow_input_pipeline_starves_the_model(tmp_path):
    def slow_disk(x, y):
        wait = tf.numpy_function(lambda: time.sleep(0.06) or np.float32(0), [], tf.float32)
        return x + tf.reshape(wait, []), y

    assert examine(tmp_path, 45, pipeline=lambda batches: batches.map(slow_disk)) == {
        "starved_input": ""
    }


def test_a_finding_is_one_line_said_once_even_across_a_resume(tmp_path, caplog):
    tiny = Tiny(tmp_path, biases={"dense2": -20}, save_every=20)
    with caplog.at_level(logging.WARNING, "hooks.doctor"):
        with pytest.raises(Killed):  # After the finding, but before a checkpoint that follows it.
            tiny.train(100, [*tiny.monitors().hooks, kill_at(30)])
        tiny.train(100, tiny.monitors().hooks)
    (line,) = [record.getMessage() for record in caplog.records if record.name == "hooks.doctor"]
    assert line.startswith("Dead units in dense2 at step 25: 16 of its 16 units")
    assert "learning_rate" in line
    assert "\n" not in line
    assert [each["message"] for each in journal.read(str(tmp_path), journal.FINDINGS)] == [line]

"""The hooks beside the zoo's own train op."""

import json

import numpy as np
import pytest
import tensorflow as tf

import hooks
from hooks import journal
from tests.hooks.tiny import board, estimator, made_up, v1
from zoo.train_op.spec import make_spec

X, Y = made_up(240)


def train(folder, steps, batch_size, x=X, monitored=True, spare=False, **hparams):
    def model_fn(features, labels, mode):
        start = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
        hidden = tf.tanh(features @ v1.get_variable("dense1/kernel", initializer=start))
        hooks.record_activation("dense1", hidden)
        logits = hidden @ v1.get_variable("logits/kernel", initializer=start[:, :2])
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        if spare:
            v1.get_variable("spare/kernel", [2, 2])
        return make_spec(mode, hparams, loss=loss)

    monitors = hooks.Monitors(folder, batch_size=batch_size, summary_every=2, histogram_every=3)
    model = estimator(model_fn, folder)
    model.train(
        lambda: tf.data.Dataset.from_tensor_slices((x, Y)).batch(batch_size),
        monitors.hooks if monitored else [],
        max_steps=steps,
    )
    return model


def test_micro_batches_are_recorded_as_the_one_step_that_they_make(tmp_path):
    train(tmp_path / "whole", 6, 12, l2=0.01)
    train(tmp_path / "parts", 6, 4, l2=0.01, accumulate_steps=3)
    whole, parts = board(tmp_path / "whole"), board(tmp_path / "parts")
    for tag in (
        "loss/total",
        "loss/l2",
        "loss/data",
        "gradient_norm/before_clipping",
        "steps/clipped_share",
        "update_ratio/dense1/kernel",
    ):
        expected, found = ([(e.step, e.value) for e in b.Scalars(tag)] for b in (whole, parts))
        np.testing.assert_allclose(found, expected, rtol=1e-3, err_msg=tag)
    expected, found = (
        [(e.step, e.histogram_value.sum) for e in b.Histograms("gradients/dense1/kernel")]
        for b in (whole, parts)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_hooks_change_no_bit_of_the_builders_result(tmp_path):
    bare, watched = (train(tmp_path / str(m), 8, 12, monitored=m, l2=0.01) for m in (False, True))
    for name in bare.get_variable_names():
        assert bare.get_variable_value(name).tobytes() == watched.get_variable_value(name).tobytes()


def test_a_skipped_step_is_counted_and_breaks_no_file(tmp_path):
    x = X.copy()
    x[2 * 12] = np.nan
    train(tmp_path, 6, 12, x=x)
    reader = board(tmp_path)
    skipped = {event.step: event.value for event in reader.Scalars("steps/skipped_share")}
    assert skipped == {1: 0, 2: 0, 3: 1, 4: 0, 6: 0}
    assert np.isfinite([event.value for event in reader.Scalars("loss/total_smoothed")]).all()
    for name in (journal.METRICS, journal.LAYERS):
        for line in (tmp_path / name).read_text().splitlines():
            json.loads(line, parse_constant=pytest.fail)
    (finding,) = journal.read(str(tmp_path), journal.FINDINGS)
    assert (finding["kind"], finding["layer"], finding["step"]) == ("non_finite", "dense1", 3)


def test_the_parameter_table_says_what_is_frozen(tmp_path, capsys):
    train(tmp_path, 1, 12, train_only=["logits"])
    assert capsys.readouterr().err.splitlines()[:4] == [
        "variable       shape  count",
        "dense1/kernel  8 x 8     64  frozen",
        "logits/kernel  8 x 2     16",
        "total                    80  64 frozen",
    ]
    assert journal.read(str(tmp_path), journal.FINDINGS) == []


def test_a_variable_with_no_gradient_is_a_finding_but_is_named_only_once(tmp_path, caplog):
    train(tmp_path, 1, 12, spare=True)
    (finding,) = journal.read(str(tmp_path), journal.FINDINGS)
    assert (finding["kind"], finding["layer"]) == ("no_gradient", "spare")
    assert caplog.text.count("spare/kernel") == 1

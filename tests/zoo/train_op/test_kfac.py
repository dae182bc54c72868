"""K-FAC against NumPy, which forms each Kronecker product in full and solves with it."""

import dataclasses
import logging

import numpy as np
import pytest
import tensorflow as tf

from tests import commands
from tests.zoo.train_op.toy import Toy, assert_close, batches, changed, poisoned
from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.layers.dense import dense
from zoo.train_op import build_train_op, kronecker
from zoo.train_op.state import name_of

v1 = tf.compat.v1
HPARAMS = TrainOpHParams(
    optimizer="kfac",
    learning_rate=0.05,
    clip="none",
    kfac_damping=0.02,
    kfac_decay=0.7,
    kfac_cold_steps=2,
    kfac_measure_every=2,
    kfac_invert_every=3,
)
_rng = np.random.default_rng(0)
SHAPES = {"conv/kernel": (2, 2, 2, 3), "conv/bias": (3,), "scale": (12,), "out/kernel": (12, 2)}
INITIAL = {name: np.float32(_rng.normal(0, 0.5, shape)) for name, shape in SHAPES.items()}
DATA = [tuple(np.float32(_rng.normal(size=s)) for s in ((6, 4, 4, 2), (6, 2))) for _ in range(12)]


def trained(hparams, parts=1):
    with tf.Graph().as_default(), v1.Session() as session:
        x, y = v1.placeholder(tf.float32, [None, 4, 4, 2]), v1.placeholder(tf.float32, [None, 2])
        w = {name: v1.get_variable(name, initializer=value) for name, value in INITIAL.items()}
        hidden = tf.tanh(tf.nn.conv2d(x, w["conv/kernel"], 2, "VALID") + w["conv/bias"])
        outputs = (tf.reshape(hidden, [-1, 12]) * w["scale"]) @ w["out/kernel"]
        loss = tf.reduce_mean(tf.reduce_sum((outputs - y) ** 2, 1)) / 2
        step = build_train_op(loss, hparams, weight=tf.shape(x)[0])
        session.run(v1.global_variables_initializer())
        for images, targets in DATA:
            for rows in np.split(np.arange(6), [1, 3][: parts - 1]):
                session.run(step, {x: images[rows], y: targets[rows]})
        return session.run(w)


def by_numpy(h):
    """The weights, and whether the KL clip held each step back."""
    w = {name: np.float64(value) for name, value in INITIAL.items()}
    w = {
        "conv": np.vstack([w["conv/kernel"].reshape(8, 3), w["conv/bias"]]),
        "out": w["out/kernel"],
        "scale": w["scale"],
    }
    velocity, factors, fishers, count, clipped = dict.fromkeys(w, 0.0), {}, {}, 0, []
    for step, (x, y) in enumerate(DATA):
        corners = [(row, column) for row in (0, 2) for column in (0, 2)]
        patches = np.array(
            [[*one[r : r + 2, c : c + 2].ravel(), 1] for one in x for r, c in corners]
        )
        hidden = np.tanh(patches @ w["conv"]).reshape(6, 12)
        scaled = hidden * w["scale"]
        error = scaled @ w["out"] - y  # each example's own gradient
        back = error @ w["out"].T
        slopes = (back * w["scale"] * (1 - hidden**2)).reshape(24, 3)
        sides = {"conv": (patches, slopes), "out": (scaled, error)}
        moves = {name: a.T @ g / 6 for name, (a, g) in sides.items()}
        moves["scale"] = (back * hidden).mean(0)

        if step < h.kfac_cold_steps or step % h.kfac_measure_every == 0:
            count += 1
            rate = max(1 / count, 1 - h.kfac_decay)
            for name, (a, g) in sides.items():
                pairs = zip(factors.get(name, (0, 0)), (a.T @ a / len(a), g.T @ g / 6), strict=True)
                factors[name] = [(1 - rate) * old + rate * new for old, new in pairs]
        if step >= h.kfac_cold_steps:
            if (step - h.kfac_cold_steps) % h.kfac_invert_every == 0:
                for name, (a, g) in factors.items():
                    pi, root = np.sqrt(np.diag(a).mean() / np.diag(g).mean()), h.kfac_damping**0.5
                    a, g = a + pi * root * np.eye(len(a)), g + root / pi * np.eye(len(g))
                    fishers[name] = np.kron(a, g)
            natural = {name: np.linalg.solve(f, moves[name].ravel()) for name, f in fishers.items()}
            kl = h.learning_rate**2 * sum(v @ fishers[name] @ v for name, v in natural.items())
            clipped.append(kl > h.kfac_kl_clip)
            for name, v in natural.items():
                moves[name] = min(1, np.sqrt(h.kfac_kl_clip / kl)) * v.reshape(w[name].shape)
        for name, move in moves.items():
            velocity[name] = h.momentum * velocity[name] + move
            w[name] = w[name] - h.learning_rate * velocity[name]
    values = w["conv"][:8].reshape(2, 2, 2, 3), w["conv"][8], w["scale"], w["out"]
    return dict(zip(SHAPES, values, strict=True)), clipped


@pytest.mark.both_versions
@pytest.mark.parametrize(("kl_clip", "clips"), [(1e-4, True), (100.0, False)])
def test_its_steps_match_numpy(kl_clip, clips):
    hparams = dataclasses.replace(HPARAMS, kfac_kl_clip=kl_clip)
    expected, clipped = by_numpy(hparams)
    assert set(clipped) == {clips}
    assert_close(trained(hparams), expected, 1e-4)


def test_micro_batches_of_unequal_size_give_what_one_batch_does():
    hparams = dataclasses.replace(HPARAMS, accumulate_steps=3)
    assert_close(trained(hparams, parts=3), by_numpy(HPARAMS)[0], 1e-4)


def test_a_step_that_is_not_finite_leaves_the_factors_alone():
    toy = Toy(dataclasses.replace(HPARAMS, kfac_measure_every=1, kfac_invert_every=1))
    before = toy.train(batches(4))
    assert before["train_op/kfac_inverse_inputs/logits/kernel"].any()
    after = toy.train([poisoned(batches(1)[0])])
    assert changed(before, after) == {
        "global_step",
        "train_op/skipped",
        "train_op/skipped_in_a_row",
    }


def test_it_takes_only_kernels_that_are_in_one_plain_product(caplog, monkeypatch):
    monkeypatch.setattr(kronecker, "LARGEST_FACTOR", 8)
    with tf.Graph().as_default(), caplog.at_level(logging.INFO, "zoo"):
        twice, turned = (v1.get_variable(name, [3, 3]) for name in ("twice", "turned"))
        x = tf.matmul(tf.ones([5, 3]) @ twice @ twice, turned, transpose_b=True)
        x = dense(dense(x, 4, "plain"), 9, "wide")
        (layer,) = kronecker.find_layers(x, v1.trainable_variables())
        assert (name_of(layer.bias), layer.sizes) == ("plain/bias", (4, 4))
        with pytest.raises(ZooError, match="found no dense or convolutional layer"):
            build_train_op(tf.reduce_sum(x), HPARAMS, variables=[twice, turned])


def test_a_run_resumes_exactly_and_two_replicas_give_what_one_does(tmp_path):
    hparams = "optimizer=kfac,learning_rate=0.01,dropout=0,kfac_cold_steps=3,kfac_invert_every=3"
    flags = {"model": "mnist_cnn", "hparams_set": "tiny", "data": "sample:digits"}
    flags |= {"hparams": hparams, "train_steps": 8, "save_every": 5, "eval_every": 8}
    whole = tmp_path / "whole"
    assert "plain momentum" not in commands.train_without_export(**flags, model_dir=whole).err
    expected = commands.checkpoint(whole, 8)
    assert expected["train_op/kfac_inverse_inputs/conv1/kernel"].shape == (26, 26)

    resumed = commands.copy_as_if_killed(whole, tmp_path / "resumed", 8)
    assert "from step 5" in commands.train_without_export(**flags, model_dir=resumed).err
    commands.assert_identical(commands.checkpoint(resumed, 8), expected)

    two = commands.start("train", **flags, cpu_replicas=2, model_dir=tmp_path / "two")
    assert (result := commands.finish(two)).status == 0, result.err
    weights = {name: value for name, value in expected.items() if not name.startswith("train_op/")}
    assert_close(commands.checkpoint(tmp_path / "two", 8), weights, 1e-4)

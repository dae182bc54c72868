import dataclasses
from typing import get_args

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import TABLE, Trainer, loss_and_gradients
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches, joined
from zoo.hparams.train_op import Optimizer, TrainOpHParams, VariableGroup

OPTIMIZERS = [name for name in get_args(Optimizer) if name != "kfac"]  # which has its own file


def drawn(optimizer, seed):
    rng = np.random.default_rng([seed, OPTIMIZERS.index(optimizer)])
    names = ("momentum", "beta1", "beta2", "rho", "rmsprop_momentum")
    return TrainOpHParams(
        optimizer=optimizer,
        learning_rate=rng.uniform(0.01, 0.05),
        epsilon=10 ** rng.uniform(-4, -2),
        clip="none",
        **{name: rng.uniform(0.5, 0.95) for name in names},
    )


def assert_follows_numpy(hparams, steps=25, sparse=True, dtype=tf.float32, **schedules):
    toy = Toy(hparams, sparse, dtype)
    trainer = Trainer(INITIAL, hparams, sparse and hparams.sparse_updates, **schedules)
    for batch in batches(steps):
        toy.run(batch)
        trainer.step(batch)
    assert np.abs(trainer.weights[TABLE] - INITIAL[TABLE]).max() > 1e-3
    assert_close(toy.state(), trainer.weights)


@pytest.mark.both_versions
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_matches_numpy(optimizer, sparse):
    assert_follows_numpy(drawn(optimizer, seed=int(sparse)), sparse=sparse)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_obeys_weight_decay_groups_and_the_schedule(optimizer):
    hparams = dataclasses.replace(
        drawn(optimizer, seed=2),
        weight_decay=0.3,
        warmup_steps=4,
        groups=(VariableGroup(pattern=TABLE, learning_rate_factor=2.5),),
    )
    assert_follows_numpy(hparams, rates=lambda s: hparams.learning_rate * min(1, (s + 1) / 4))


def test_nesterov_momentum_matches_numpy():
    assert_follows_numpy(dataclasses.replace(drawn("momentum", 3), nesterov=True))


def test_adam_corrects_its_bias_when_beta1_follows_a_schedule():
    hparams = dataclasses.replace(drawn("adam", 3), beta1=0.95, final_beta1=0.5, decay_steps=10)
    assert_follows_numpy(hparams, beta1s=lambda step: np.interp(step, [0, 10], [0.95, 0.5]))


@pytest.mark.parametrize("optimizer", ["adam", "lamb", "yellowfin"])
def test_float64_variables_train_too(optimizer):
    hparams = dataclasses.replace(drawn(optimizer, 4), clip="global_norm", l2=0.1, ema_decay=0.9)
    assert_follows_numpy(hparams, dtype=tf.float64)


def test_a_sparse_gradient_stays_sparse_and_untouched_rows_never_move():
    toy = Toy({"l2": 0.1, "weight_decay": 0.1, "accumulate_steps": 2, "learning_rate": 0.1})
    gradients = {variable.op.name: gradient for gradient, variable in toy.updates[0].gradients}
    assert isinstance(gradients[TABLE], tf.IndexedSlices)
    first, second = (batch | {"ids": np.full(4, row)} for row, batch in enumerate(batches(2)))
    before = toy.train([first, first])
    after = toy.train([second, second])
    for name in (TABLE, f"train_op/m/{TABLE}", f"train_op/v/{TABLE}"):
        assert list(np.flatnonzero((before[name] != after[name]).any(1))) == [1]


@pytest.mark.parametrize("optimizer", ["adamw", "lamb", "momentum"])
def test_without_sparse_updates_a_table_moves_as_a_dense_variable_does(optimizer):
    changes = {"sparse_updates": False, "clip": "global_norm", "clip_threshold": 0.1}
    assert_follows_numpy(dataclasses.replace(drawn(optimizer, 5), weight_decay=0.3, **changes))


def test_yellowfin_learns_with_no_tuning_and_reports_its_own_rate():
    hparams = TrainOpHParams(optimizer="yellowfin")
    toy, trainer = Toy(hparams), Trainer(INITIAL, hparams)
    data = [b | {"targets": np.float32(np.c_[b["ids"] % 2, b["ids"] / 4])} for b in batches(400)]
    for batch in data[:5]:
        trainer.step(batch)
        assert toy.run(batch)["learning_rate"] == pytest.approx(trainer.tuned, rel=1e-3)
    start, end = (loss_and_gradients(w, joined(data))[0] for w in (INITIAL, toy.train(data[5:])))
    assert end < start / 20


def test_lamb_moves_a_variable_that_starts_at_zero():
    toy = Toy({"optimizer": "lamb"})
    toy.load("logits/kernel", np.zeros((3, 2)))
    np.testing.assert_allclose(np.abs(toy.train(batches(1))["logits/kernel"]), 1e-3, rtol=1e-3)

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import Trainer
from tests.zoo.train_op.toy import INITIAL, STATISTIC, Toy, assert_close, batches, changed, joined
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import counters

SETTINGS = {
    "learning_rate": 0.05,
    "lr_decay": "cosine",
    "warmup_steps": 2,
    "total_steps": 8,
    "clip_threshold": 0.5,
    "l2": 0.05,
    "weight_decay": 0.05,
    "ema_decay": 0.9,
}


@pytest.mark.both_versions
@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
def test_three_micro_batches_of_4_equal_one_batch_of_12(optimizer):
    """The examples have unequal weights, as sequences of unequal length do."""
    whole, parts = (Toy(SETTINGS | {"optimizer": optimizer, "accumulate_steps": n}) for n in (1, 3))
    for seed in range(6):
        micro_batches = batches(3, seed=seed)
        expected = whole.run(joined(micro_batches))
        seen = [parts.run(batch) for batch in micro_batches][-1]
        assert expected["clipped"]
        assert_close(seen, {k: v for k, v in expected.items() if k not in whole.losses})
    assert_close(parts.state(), {k: v for k, v in whole.state().items() if k != STATISTIC})


def test_steps_count_updates_and_nothing_moves_between_them():
    toy = Toy({"accumulate_steps": 3, "ema_decay": 0.9})
    with toy.graph.as_default():
        micro_step = counters.micro_step()
    for run, batch in enumerate(batches(7)):
        before = toy.state()
        seen = toy.run(batch, micro_step=micro_step)
        assert (seen["micro_step"], seen["step"]) == (run % 3, (run + 1) // 3)
        assert seen["step"] == toy.state()["global_step"]
        assert (
            seen["closes_step"] == (run % 3 == 2) == (set(INITIAL) <= changed(before, toy.state()))
        )


def test_hooks_see_the_combined_gradient_before_clipping():
    hparams = TrainOpHParams(accumulate_steps=2, clip_threshold=0.01)
    toy, trainer, data = Toy(hparams), Trainer(INITIAL, hparams), batches(2)
    with toy.graph.as_default():
        gradients = {v.op.name: tf.convert_to_tensor(g) for g, v in toy.updates[0].gradients}
    trainer.step(joined(data))
    assert_close([toy.run(batch, **gradients) for batch in data][-1], trainer.gradients)


def test_a_micro_batch_of_weight_zero_adds_nothing_though_its_mean_is_nan():
    real, padding = batches(2)
    padding["weights"] = np.zeros(4)
    state = Toy({"accumulate_steps": 2}).train([padding, real])
    expected = Toy({}).train([real])
    assert_close(state, {name: expected[name] for name in INITIAL}, 1e-6)


@pytest.mark.parametrize("accumulate_steps", [1, 2])
def test_a_step_of_weight_zero_changes_nothing_and_is_no_failure(accumulate_steps):
    toy = Toy({"accumulate_steps": accumulate_steps, "max_skipped_steps": 1, "l2": 0.1})
    before = toy.train(batches(2))
    after = toy.train([batches(1)[0] | {"weights": np.zeros(4)}] * accumulate_steps)
    assert changed(before, after) - {f"train_op/earlier/{STATISTIC}"} == {"global_step"}


def test_without_accumulation_there_are_no_accumulators():
    assert not [name for name in Toy({}).variables if "accumulated" in name or "earlier" in name]

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import BIAS, TABLE
from tests.zoo.train_op.toy import STATISTIC, Toy, batches, changed, poisoned
from zoo.train_op import build_train_op

COUNTERS = {"global_step", "train_op/skipped", "train_op/skipped_in_a_row"}


@pytest.mark.both_versions
@pytest.mark.parametrize(
    ("optimizer", "clip", "value"),
    [("adam", "global_norm", np.nan), ("yellowfin", "value", np.inf), ("momentum", "none", 1e30)],
)
def test_a_non_finite_step_changes_only_the_counters(optimizer, clip, value):
    toy = Toy({"optimizer": optimizer, "clip": clip, "ema_decay": 0.9, "weight_decay": 0.1})
    before = toy.train(batches(2))
    seen = toy.run(poisoned(batches(1)[0], value))
    assert seen["skipped"] and seen["closes_step"] and seen["step"] == 3
    assert not np.isfinite(seen["total"])
    assert changed(before, toy.state()) == COUNTERS


@pytest.mark.parametrize("bad", range(3))
def test_one_bad_micro_batch_drops_its_whole_step_and_leaves_no_trace(bad):
    toy, clean = (Toy({"accumulate_steps": 3, "ema_decay": 0.9}) for _ in range(2))
    dropped = batches(3, seed=1)
    dropped[bad] = poisoned(dropped[bad])
    data = batches(6)
    state = toy.train(data[:3] + dropped + data[3:])
    assert changed(clean.train(data), state) == {"global_step", "train_op/skipped"}
    assert (state["global_step"], state["train_op/skipped"]) == (3, 1)


def test_a_run_of_skipped_steps_stops_training_with_the_first_bad_variable():
    def build(loss, weight):
        bias = next(v for v in tf.compat.v1.trainable_variables() if v.op.name == BIAS)
        finite_with_a_nan_gradient = tf.reduce_sum(tf.sqrt(0 * bias))
        return build_train_op(loss + finite_with_a_nan_gradient, {"max_skipped_steps": 3})

    toy = Toy(build=build)
    before = toy.state()
    toy.train(batches(2))
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"3 steps in a row .* of {BIAS}"):
        toy.run(batches(1)[0])
    assert changed(before, toy.state()) == COUNTERS


def test_a_non_finite_loss_is_skipped_though_its_gradients_are_finite():
    toy = Toy(build=lambda loss, _: build_train_op(loss + np.inf, {"max_skipped_steps": 2}))
    assert changed(toy.state(), toy.train(batches(1))) == COUNTERS
    with pytest.raises(tf.errors.InvalidArgumentError, match="the loss is not finite"):
        toy.run(batches(1)[0])


def test_a_good_step_ends_the_run_of_skipped_ones():
    toy, good = Toy({"max_skipped_steps": 2}), batches(1)[0]
    before, after = toy.state(), toy.train([poisoned(good), good] * 3)
    assert (after["train_op/skipped"], after["train_op/updates"]) == (3, 3)
    assert {TABLE, STATISTIC} <= changed(before, after)

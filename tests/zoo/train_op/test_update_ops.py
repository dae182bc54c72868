import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import TABLE
from tests.zoo.train_op.toy import INITIAL, STATISTIC, Toy, batches, changed, poisoned
from zoo.train_op import build_train_op

v1 = tf.compat.v1


def test_batch_norm_statistics_are_updated_by_every_micro_batch():
    data, expected = batches(2), np.ones(3)
    for batch in data:
        expected = 0.9 * expected + 0.1 * INITIAL[TABLE][batch["ids"]].mean(0)
    np.testing.assert_allclose(Toy({"accumulate_steps": 2}).train(data)[STATISTIC], expected, 1e-5)


def add_own_update_ops():
    """None of these waits for the loss, so each would run before the variable was noted."""
    names = ["plain", "grouped", "in_branch", "in_function", "scattered", "chained", "after"]
    own = {name: tf.Variable([0.0], trainable=False, name=f"own/{name}") for name in names}
    always = v1.placeholder_with_default(True, [])
    for op in (
        own["plain"].assign_add([1.0]),
        tf.group(own["grouped"].assign_add([1.0])),
        tf.cond(always, lambda: own["in_branch"].assign_add([1.0]) + 0, lambda: tf.zeros([1])),
        tf.function(lambda: own["in_function"].assign_add([1.0]), autograph=False)(),
        own["scattered"].scatter_add(tf.IndexedSlices(tf.ones([1]), tf.constant([0]))),
        own["after"].assign(own["chained"].assign_add([1.0])),
    ):
        v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, op)


@pytest.mark.both_versions
@pytest.mark.parametrize("accumulate_steps", [1, 2])
def test_a_users_own_update_ops_are_undone_by_a_skipped_step(accumulate_steps):
    def build(loss, weight):
        add_own_update_ops()
        return build_train_op(loss, {"accumulate_steps": accumulate_steps})

    good = batches(accumulate_steps)
    state = Toy(build=build).train((good + [poisoned(batch) for batch in good]) * 20)
    own = [value[0] for name, value in state.items() if name.startswith("own/")]
    assert own == [20 * accumulate_steps] * 7


@pytest.mark.parametrize("accumulate_steps", [1, 2])
def test_the_usual_control_dependency_on_update_ops_does_no_harm(accumulate_steps):
    def build(loss, weight):
        with tf.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
            return build_train_op(loss, {"accumulate_steps": accumulate_steps})

    toy = Toy(build=build)
    before = toy.train(batches(2))
    assert STATISTIC not in changed(before, toy.train(map(poisoned, batches(2))))


def test_an_update_op_sees_the_weights_from_before_the_step():
    def build(loss, weight):
        table, copy = (
            v1.trainable_variables(TABLE)[0],
            tf.Variable(INITIAL[TABLE], False, name="copy"),
        )
        with tf.control_dependencies([tf.linalg.svd(tf.random.normal([60, 60]))[0]]):  # is slow
            v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, copy.assign(table.read_value()))
        return build_train_op(loss, {})

    toy = Toy(build=build)
    for batch in batches(20):
        np.testing.assert_array_equal(toy.state()[TABLE], toy.train([batch])["copy"])


@pytest.mark.parametrize(("scope", "updated"), [("logits", False), ("embedding", True)])
@pytest.mark.parametrize("by", ["train_only", "variables"])
def test_only_the_update_ops_of_trained_scopes_run(by, scope, updated):
    def build(loss, weight):
        if by == "train_only":
            return build_train_op(loss, {"train_only": scope})
        return build_train_op(loss, {}, variables=v1.trainable_variables(scope))

    toy = Toy(build=build)
    assert (STATISTIC in changed(toy.state(), toy.train(batches(1)))) == updated

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import KERNEL, TABLE, loss_and_gradients
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches, changed, poisoned
from zoo.base.errors import ZooError
from zoo.train_op import build_train_op, counters

v1 = tf.compat.v1


@pytest.mark.parametrize("optimizer", ["adam", "yellowfin"])
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(optimizer, tmp_path):
    """It stops in the middle of a step that is then skipped."""
    hparams = {"optimizer": optimizer, "accumulate_steps": 2, "ema_decay": 0.9, "warmup_steps": 9}
    unbroken, resumed, data = Toy(hparams), Toy(hparams), batches(20)
    data[9] = poisoned(data[9])
    unbroken.train(data[:9])
    with unbroken.graph.as_default():
        path = v1.train.Saver().save(unbroken.session, str(tmp_path / "model"))
    with resumed.graph.as_default():
        v1.train.Saver().restore(resumed.session, path)
    assert not changed(unbroken.train(data[9:]), resumed.train(data[9:]))


def test_the_same_inputs_give_the_same_bits_whether_or_not_hooks_watch():
    hparams = {"ema_decay": 0.9, "l2": 0.01, "weight_decay": 0.1, "clip_threshold": 0.5}
    watched, alone, data = Toy(hparams), Toy(hparams), batches(200)
    for batch in data:
        alone.session.run(alone.op, {alone.inputs[key]: value for key, value in batch.items()})
    assert not changed(watched.train(data), alone.state())


def test_hooks_get_every_field_of_the_update():
    (update,) = Toy({}).updates
    assert not [f.name for f in dataclasses.fields(update) if getattr(update, f.name) is None]


def test_two_train_ops_share_a_graph_and_advance_the_step_once():
    def build(loss, weight):
        common = {"optimizer": "sgd", "clip": "none"}
        other_loss = 3 * loss
        with tf.control_dependencies([loss, other_loss]):
            return [
                build_train_op(loss, common | {"train_only": "logits", "learning_rate": 0.02}),
                build_train_op(other_loss, common | {"train_only": TABLE, "learning_rate": 0.01}),
            ]

    toy, expected = Toy(build=build), dict(INITIAL)
    for step, batch in enumerate(batches(20), 1):
        assert toy.run(batch, second=toy.updates[1].step)["second"] == step
        for name, gradient in loss_and_gradients(expected, batch)[1].items():
            expected[name] = expected[name] - (0.03 if name == TABLE else 0.02) * gradient
    assert_close(toy.state(), expected | {"global_step": 20})


def test_a_second_train_op_may_run_by_itself():
    def build(loss, weight):
        build_train_op(loss, {"train_only": "logits"})
        return build_train_op(loss, {"train_only": "embedding"})

    toy = Toy(build=build)
    before = toy.state()
    toy.session.run(toy.op, {toy.inputs[key]: value for key, value in batches(1)[0].items()})
    moved = changed(before, toy.state())
    assert TABLE in moved and not moved & {KERNEL, "global_step", "train_op/beta1_power"}


@pytest.mark.parametrize(
    ("second", "message"),
    [({}, "trained by two train ops"), ({"train_only": TABLE, "accumulate_steps": 2}, "the same")],
)
def test_two_train_ops_that_would_conflict_are_refused(second, message):
    def build(loss, weight):
        return [build_train_op(loss, hparams) for hparams in ({"train_only": "logits"}, second)]

    with pytest.raises(ZooError, match=message):
        Toy(build=build)


def test_the_forward_pass_may_ask_for_the_micro_step_from_inside_any_scope():
    with tf.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("layer"):
            micro = tf.cond(tf.constant(True), counters.micro_step, lambda: tf.zeros([], tf.int64))
            loss = v1.get_variable("w", []) * tf.cast(micro, tf.float32)
            op = build_train_op(loss, {"accumulate_steps": 2})
        session.run(v1.global_variables_initializer())
        assert [session.run([micro, op])[0] for _ in range(5)] == [0, 1, 0, 1, 0]
        names = {variable.op.name for variable in v1.global_variables()}
        assert {"global_step", "train_op/micro_step", "train_op/m/layer/w"} <= names


def test_a_bfloat16_forward_pass_keeps_updates_too_small_for_bfloat16():
    with tf.Graph().as_default(), v1.Session() as session:
        master = v1.get_variable("w", initializer=1.0)
        op = build_train_op(tf.cast(master, tf.bfloat16), {"optimizer": "sgd"})
        session.run(v1.global_variables_initializer())
        session.run(op)
        assert session.run(master) == np.float32(0.999)


def test_a_loss_for_each_example_is_refused():
    with pytest.raises(ZooError, match=r"loss must be one number .* \(2,\)"):
        Toy(build=lambda loss, _: build_train_op(tf.stack([loss, loss]), {}))


def test_eager_mode_is_refused():
    with pytest.raises(ZooError, match="needs a graph"):
        build_train_op(tf.constant(1.0), {})

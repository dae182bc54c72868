import dataclasses
import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import TABLE, Trainer
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches, changed, poisoned
from zoo.hparams.train_op import TrainOpHParams, VariableGroup
from zoo.kernels import library
from zoo.train_op import build_train_op

pytestmark = [pytest.mark.both_versions, pytest.mark.usefixtures("kernels")]
v1 = tf.compat.v1
HPARAMS = TrainOpHParams(
    optimizer="adamw",
    learning_rate=0.03,
    epsilon=1e-3,
    weight_decay=0.3,
    ema_decay=0.8,
    clip="none",
    groups=(VariableGroup(pattern=TABLE, learning_rate_factor=2.5),),
)


def with_kernels(loss, weight, hparams=HPARAMS):
    library.allow()
    return build_train_op(loss, hparams, weight=weight)


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_adam_follows_numpy_and_leaves_the_state_that_stock_ops_leave(sparse):
    toy, trainer = Toy(sparse=sparse, build=with_kernels), Trainer(INITIAL, HPARAMS, sparse)
    assert ("ZooAdamOfRows" if sparse else "ZooAverage") in str(toy.graph.as_graph_def())
    state = toy.train(batches(25))
    for batch in batches(25):
        trainer.step(batch)
    assert_close(state, trainer.weights)
    stock = Toy(HPARAMS, sparse).train(batches(25))
    assert stock.keys() == state.keys()
    assert_close(state, stock)


@pytest.mark.parametrize("clip", ["global_norm", "norm", "value", "none"])
def test_adam_applies_the_factors_of_clipping_and_of_a_group_once(clip):
    groups = [{"pattern": TABLE, "gradient_scale": 0.01}]
    hparams = dataclasses.replace(HPARAMS, clip=clip, clip_threshold=0.1, groups=groups)
    toy = Toy(build=functools.partial(with_kernels, hparams=hparams))
    assert_close(toy.train(batches(5)), Toy(hparams).train(batches(5)))


def test_a_step_that_is_not_finite_changes_only_the_counters():
    toy = Toy(build=with_kernels)
    before = toy.train(batches(2))
    after = toy.train([poisoned(batches(1)[0])])
    counters = {"global_step", "train_op/skipped", "train_op/skipped_in_a_row"}
    assert changed(before, after) == counters


def test_a_users_variables_may_have_any_rank_type_and_size():
    def trained(has_kernels):
        with tf.Graph().as_default(), v1.Session() as session:
            if has_kernels:
                library.allow()
            random, ids, parts = np.random.default_rng(0), np.arange(1500) * 7 % 1100, []
            for shape, is_gathered, dtype in [
                ((), False, np.float32),
                ((0, 3), False, np.float32),
                ((301, 130), False, np.float32),
                ((4, 3), False, np.float64),
                ((1200,), True, np.float32),
                ((1200, 33), True, np.float32),
                ((1200, 2, 3), True, np.float32),
            ]:
                weights = v1.Variable(random.normal(size=shape).astype(dtype), use_resource=True)
                used = tf.gather(weights, ids) if is_gathered else weights
                parts.append(tf.cast(tf.reduce_sum(tf.sin(used)), tf.float32))
            op = build_train_op(sum(parts), {"optimizer": "adamw", "ema_decay": 0.9})
            session.run(v1.global_variables_initializer())
            for _ in range(3):
                session.run(op)
            return session.run({weights.name: weights for weights in v1.global_variables()})

    assert_close(trained(True), trained(False), tolerance=1e-6)

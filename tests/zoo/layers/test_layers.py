import contextlib

import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.activation import gelu
from zoo.layers.augmentation import augment
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import batch_norm
from zoo.layers.packing import Packing
from zoo.layers.pooling import pool
from zoo.layers.recurrent import bidirectional_gru
from zoo.train_op import counters

pytestmark = pytest.mark.both_versions
RANDOM = np.random.default_rng(0)
PADDED = RANDOM.normal(size=(4, 6, 3)).astype(np.float32)
LENGTHS = np.array([6, 2, 1, 0], np.int32)


@contextlib.contextmanager
def graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        yield session


def test_the_gru_equals_a_numpy_gru_on_each_unpadded_sequence():
    with graph() as session:
        states = bidirectional_gru(
            Packing.without_padding(PADDED, LENGTHS).pack(PADDED), LENGTHS, 5, "gru"
        )
        variables = tf.compat.v1.trainable_variables()
        weights = [RANDOM.normal(0, 0.5, v.shape).astype(np.float32) for v in variables]
        session.run([v.assign(w) for v, w in zip(variables, weights, strict=True)])
        ours = np.split(session.run(states), np.cumsum(LENGTHS))

    def one_way(sequence, kernel, recurrent, bias, recurrent_bias):
        state = np.zeros(5)
        for x in sequence:
            x_r, x_z, x_n = np.split(x @ kernel + bias[0], 3)
            h_r, h_z, h_n = np.split(state @ recurrent, 3)
            reset, update = 1 / (1 + np.exp(-x_r - h_r)), 1 / (1 + np.exp(-x_z - h_z))
            state = (1 - update) * np.tanh(x_n + reset * (h_n + recurrent_bias[0])) + update * state
            yield state

    for row, length, got in zip(PADDED[:3], LENGTHS, ours, strict=False):
        forward = list(one_way(row[:length], *(w[0] for w in weights)))
        backward = list(one_way(row[:length][::-1], *(w[1] for w in weights)))[::-1]
        np.testing.assert_allclose(got, np.hstack([forward, backward]), atol=1e-5)


def test_the_grus_gradients_equal_finite_differences():
    with graph() as session:
        x = tf.identity(Packing.without_padding(PADDED, LENGTHS).pack(PADDED))
        loss = tf.reduce_sum(tf.sin(3 * bidirectional_gru(x, LENGTHS, 5, "gru")))
        reads = [
            op.outputs[0] for op in session.graph.get_operations() if op.type == "ReadVariableOp"
        ]
        sources = [x, *(read for read in reads if read.consumers())]
        point = {
            s: RANDOM.normal(0, 0.5, (LENGTHS.sum(), 3) if s is x else s.shape) for s in sources
        }
        assert len(sources) == 5
        gradients = session.run(tf.gradients(loss, sources), point)
        for source, gradient in zip(sources, gradients, strict=True):
            nudge = RANDOM.normal(0, 1e-3, gradient.shape)
            up, down = (
                session.run(loss, {**point, source: point[source] + d}) for d in (nudge, -nudge)
            )
            assert (up - down) / 2 == pytest.approx(np.sum(gradient * nudge), abs=2e-5)


def test_gelu_and_its_slope_are_tensorflows():
    x = tf.linspace(-8.0, 8.0, 101)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        both = gelu(x), tf.nn.gelu(x)
    np.testing.assert_allclose(*([y, tape.gradient(y, x)] for y in both), atol=3e-6)


def test_pooling_ignores_padding_and_gives_zeros_for_nothing():
    rows = [row[:length] for row, length in zip(PADDED[:3], LENGTHS, strict=False)]
    expected = [*(np.r_[row.mean(0), row.max(0)] for row in rows), np.zeros(6)]
    np.testing.assert_allclose(
        pool(Packing.without_padding(PADDED, LENGTHS).pack(PADDED), LENGTHS, "both"),
        expected,
        atol=1e-6,
    )


def test_dropout_masks_depend_on_step_micro_step_and_layer_alone():
    with graph() as session:
        masks = [dropout(tf.ones([4000]), 0.25, True, name) for name in "ab"]

        def at(step, micro):
            return session.run(masks, {counters.global_step(): step, counters.micro_step(): micro})

        first = at(5, 0)
        np.testing.assert_array_equal(first, at(5, 0))
        for other in (first[1], at(6, 0)[0], at(5, 1)[0]):
            assert abs(np.corrcoef(first[0], other)[0, 1]) < 0.06
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    assert np.mean(first) == pytest.approx(1, abs=0.03)


def test_batch_norm_learns_the_statistics_that_it_then_uses():
    batch = RANDOM.normal(3, 2, (50, 4)).astype(np.float32)
    with graph() as session:
        with tf.compat.v1.variable_scope("", reuse=tf.compat.v1.AUTO_REUSE):
            outputs = [
                batch_norm(tf.constant(batch), training, "norm") for training in (True, False)
            ]
        session.run(tf.compat.v1.global_variables_initializer())
        for _ in range(8):
            session.run(tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.UPDATE_OPS))
        for output in session.run(outputs):
            np.testing.assert_allclose(output, (batch - batch.mean(0)) / batch.std(0), atol=1e-4)


def augmented(images, **limits):
    with graph() as session:
        moved = augment(
            tf.constant(images), **{"shift": 0, "rotation": 0, "zoom": 0, "flip": False, **limits}
        )
        session.run(tf.compat.v1.global_variables_initializer())
        return session.run(moved)


def test_augmentation_stays_within_its_limits():
    image = RANDOM.random((7, 9, 3), np.float32)
    flipped = augmented(np.stack([image] * 20), flip=True)
    kinds = [(np.allclose(one, image), np.allclose(one, image[:, ::-1])) for one in flipped]
    assert set(kinds) == {(True, False), (False, True)}

    dots = np.zeros((200, 21, 21, 1), np.float32)
    dots[:, 10, 10] = 1
    for limits, farthest in (({"shift": 0.2}, 4.2), ({"rotation": 90, "zoom": 0.3}, 0)):
        columns = augmented(dots, **limits).sum(axis=(1, 3))
        moves = np.abs(columns @ np.arange(21) / columns.sum(1) - 10)
        assert moves.max() == pytest.approx(farthest, abs=0.1)

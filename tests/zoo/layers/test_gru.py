import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.layers.graphs import graph
from zoo.layers.gru import bidirectional_gru
from zoo.layers.packing import Packing

pytestmark = pytest.mark.both_versions
RANDOM = np.random.default_rng(0)
PADDED = RANDOM.normal(size=(4, 6, 3)).astype(np.float32)
LENGTHS = np.array([6, 2, 1, 0], np.int32)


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

import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.lstm import Lstm, bidirectional_lstm

pytestmark = pytest.mark.both_versions
UNITS = 4


def plain_lstm(x, kernel, bias, cell, output):
    """One sequence, step by step, for TensorFlow to differentiate."""
    outputs = [tf.zeros([0, UNITS])]
    for step in tf.unstack(x):
        i, f, g, o = tf.split(tf.concat([step, output], 0)[None] @ kernel + bias, 4, axis=1)
        cell = (tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(g))[0]
        output = tf.sigmoid(o[0]) * tf.tanh(cell)
        outputs.append(output[None])
    return tf.concat(outputs, 0), cell, output


def assert_same_values_and_gradients(ours, plain, x):
    sources = [x, *tf.compat.v1.trainable_variables()]
    both = [[*ys, *tf.gradients(tf.reduce_sum(tf.sin(3 * ys[0])), sources)] for ys in (ours, plain)]
    with tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.global_variables_initializer())
        for found, expected in zip(*session.run(both), strict=True):
            np.testing.assert_allclose(found, expected, atol=2e-5)


def test_it_equals_the_formulas_from_a_given_state():
    random = np.random.default_rng(0)
    with tf.Graph().as_default():
        x = tf.constant(random.normal(size=(3, 2, 5)), tf.float32)
        cell, output = (tf.constant(random.normal(size=(2, UNITS)), tf.float32) for _ in range(2))
        y, state = Lstm(5, UNITS, "lstm")(x, (cell, output))
        weights = tf.compat.v1.trainable_variables()
        ys, cells, outputs = zip(
            *(plain_lstm(x[:, b], *weights, cell[b], output[b]) for b in range(2)), strict=True
        )
        plain = [tf.stack(ys, 1), tf.stack(cells), tf.stack(outputs)]
        assert_same_values_and_gradients([y, *state], plain, x)


def test_both_directions_equal_each_sequence_alone():
    lengths = [2, 0, 3, 1, 2]
    with tf.Graph().as_default():
        x = tf.constant(np.random.default_rng(0).normal(size=(sum(lengths), 5)), tf.float32)
        y = bidirectional_lstm(x, tf.constant(lengths), UNITS, "lstm")
        weights, start = tf.compat.v1.trainable_variables(), [tf.zeros(UNITS)] * 2
        plain = [
            tf.concat(
                [
                    plain_lstm(one, *weights[:2], *start)[0],
                    plain_lstm(one[::-1], *weights[2:], *start)[0][::-1],
                ],
                axis=1,
            )
            for one in tf.split(x, lengths)
        ]
        assert_same_values_and_gradients([y], [tf.concat(plain, 0)], x)


def test_a_batch_of_empty_sequences_gives_no_rows_and_zero_gradients():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        y = bidirectional_lstm(tf.zeros([0, 5]), tf.constant([0, 0]), UNITS, "lstm")
        gradients = tf.gradients(tf.reduce_sum(y), tf.compat.v1.trainable_variables())
        session.run(tf.compat.v1.global_variables_initializer())
        y, gradients = session.run([y, gradients])
    assert y.shape == (0, 2 * UNITS)
    assert not any(gradient.any() for gradient in gradients)

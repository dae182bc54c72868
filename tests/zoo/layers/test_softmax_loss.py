import numpy as np
import pytest
import tensorflow as tf

from zoo.layers import softmax_loss
from zoo.layers.softmax_loss import softmax_cross_entropy

WORDS = 60


@pytest.mark.parametrize("spread", [1, 30])
def test_losses_and_gradients_equal_tensorflows_own(spread):
    random = np.random.default_rng(0)
    sources = [
        tf.constant(random.normal(size=s) * spread, tf.float32) for s in [(6, 5), (9, 5), (9,)]
    ]
    hidden, table, bias = sources
    labels = tf.constant([1, 1, 0, 8, 3, 2], tf.int64)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        ours = softmax_cross_entropy(hidden, table, bias, labels)
        logits = tf.matmul(hidden, table, transpose_b=True) + bias
        theirs = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    weights = tf.range(6.0)
    both = (tape.gradient(losses, sources, weights) for losses in (ours, theirs))
    for found, expected in zip(*both, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_the_sum_over_the_vocabulary_is_estimated_without_bias(monkeypatch):
    random = np.random.default_rng(0)
    hidden, table, bias = (
        random.normal(0, 0.5, shape).astype(np.float32) for shape in [(5, 4), (WORDS, 4), WORDS]
    )
    labels = np.array([0, 9, 9, 30, WORDS - 1], np.int32)

    def losses(step):
        monkeypatch.setattr(softmax_loss, "step_key", lambda name: tf.stack([step, 0]))
        return softmax_loss.sampled_cross_entropy(*map(tf.constant, inputs), samples=16)

    inputs = (hidden, table, bias, labels)
    sampled = tf.function(lambda: tf.map_fn(losses, tf.range(2000), tf.float32))().numpy()
    odds = np.exp(hidden @ table.T + bias)
    estimates = np.exp(sampled) * odds[range(5), labels] / odds.sum(1)
    errors = estimates.std(0) / np.sqrt(len(estimates))
    assert 0 < errors.min() <= errors.max() < 0.02
    np.testing.assert_array_less(abs(estimates.mean(0) - 1), 4 * errors)

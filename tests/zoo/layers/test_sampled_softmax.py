import numpy as np
import tensorflow as tf

from zoo.layers import sampled_softmax

WORDS = 60


def test_the_sum_over_the_vocabulary_is_estimated_without_bias(monkeypatch):
    random = np.random.default_rng(0)
    hidden, table, bias = (
        random.normal(0, 0.5, shape).astype(np.float32) for shape in [(5, 4), (WORDS, 4), WORDS]
    )
    labels = np.array([0, 9, 9, 30, WORDS - 1], np.int32)

    def losses(step):
        monkeypatch.setattr(sampled_softmax, "step_key", lambda name: tf.stack([step, 0]))
        return sampled_softmax.sampled_cross_entropy(*map(tf.constant, inputs), samples=16)

    inputs = (hidden, table, bias, labels)
    sampled = tf.function(lambda: tf.map_fn(losses, tf.range(2000), tf.float32))().numpy()
    odds = np.exp(hidden @ table.T + bias)
    estimates = np.exp(sampled) * odds[range(5), labels] / odds.sum(1)
    errors = estimates.std(0) / np.sqrt(len(estimates))
    assert 0 < errors.min() <= errors.max() < 0.02
    np.testing.assert_array_less(abs(estimates.mean(0) - 1), 4 * errors)

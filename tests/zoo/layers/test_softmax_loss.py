import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.softmax_loss import softmax_cross_entropy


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

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.layers.graphs import graph
from zoo.layers.normalisation import batch_norm

pytestmark = pytest.mark.both_versions
RANDOM = np.random.default_rng(0)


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

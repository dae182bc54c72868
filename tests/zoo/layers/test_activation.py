import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.activation import gelu

pytestmark = pytest.mark.both_versions


def test_gelu_and_its_slope_are_tensorflows():
    x = tf.linspace(-8.0, 8.0, 101)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        both = gelu(x), tf.nn.gelu(x)
    np.testing.assert_allclose(*([y, tape.gradient(y, x)] for y in both), atol=3e-6)

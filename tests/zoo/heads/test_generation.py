import numpy as np
import pytest
import tensorflow as tf

from zoo.heads.generation import choose

CHANCES = np.array([0.15, 0.5, 0.0, 0.05, 0.3], np.float32)


@tf.function
def evenly_drawn(settings):
    uniforms = (tf.range(1000, dtype=tf.float64) + 0.5) / 1000
    return tf.map_fn(lambda u: choose(tf.math.log(CHANCES), settings, u), uniforms, tf.int32)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "odds"),
    [
        (1.0, 0, 1.0, CHANCES),
        (1.0, 99, 1.0, CHANCES),
        (0.5, 0, 1.0, CHANCES**2),
        (0.0, 0, 1.0, [0, 1, 0, 0, 0]),
        (1e-30, 0, 1.0, [0, 1, 0, 0, 0]),
        (1.0, 2, 1.0, [0, 5, 0, 0, 3]),
        (1.0, 0, 0.81, [15, 50, 0, 0, 30]),
        (1.0, 0, 0.79, [0, 5, 0, 0, 3]),
        (1.0, 0, 0.0, [0, 1, 0, 0, 0]),
        (1.0, 2, 0.6, [0, 1, 0, 0, 0]),  # of what top-k has left
    ],
)
def test_tokens_are_drawn_with_the_right_chances(temperature, top_k, top_p, odds):
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    ids = evenly_drawn({name: tf.constant(value) for name, value in settings.items()})
    shares = np.bincount(ids, minlength=len(CHANCES)) / len(ids)
    np.testing.assert_allclose(shares, odds / np.sum(odds), atol=0.002)
    assert not shares[np.equal(odds, 0)].any()

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.layers.graphs import run
from zoo.layers.packing import Packing
from zoo.layers.transformer import Transformer

LENGTHS = [5, 1, 3]
SHAPES = {"packed": [None, None], "static": [3, 5]}


def by_numpy(x, weights, causal, pre_norm):
    """One sequence [T, 8] through two layers of two heads."""

    def dense(x, name):
        return x @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}/scale"] + weights[f"{name}/offset"]

    def attention(x, name):
        query, key, value = dense(x, f"{name}/qkv").reshape(-1, 3, 2, 4).transpose(1, 2, 0, 3)
        odds = np.exp(query @ key.transpose(0, 2, 1) / 2)
        odds = np.tril(odds) if causal else odds
        return np.hstack(odds / odds.sum(2, keepdims=True) @ value)

    def feed_forward(x, name):
        wide = dense(x, f"{name}/intermediate")
        return wide * (1 + tf.math.erf(wide / np.sqrt(2)).numpy()) / 2

    for layer in ("layer1", "layer2"):
        for part in (attention, feed_forward):
            name = f"{layer}/{part.__name__}"
            x = x + dense(part(norm(x, f"{name}/norm") if pre_norm else x, name), f"{name}/output")
            x = x if pre_norm else norm(x, f"{name}/norm")
    return norm(x, "norm") if pre_norm else x


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("causal", [False, True])
def test_a_padded_batch_equals_numpy_on_each_sequence_alone(shape, causal):
    x = np.random.default_rng(1).normal(size=(3, 5, 8)).astype(np.float32)
    stack = Transformer(layers=2, heads=2, intermediate_size=6, causal=causal, pre_norm=causal)

    def build():
        ids = tf.compat.v1.placeholder_with_default(tf.zeros([3, 5]), SHAPES[shape])
        packing = Packing.of(ids, tf.constant(LENGTHS))
        return packing.unpack(stack(packing.pack(tf.constant(x)), packing, False))

    ours, weights = run(build)
    for row, length in enumerate(LENGTHS):
        expected = by_numpy(x[row, :length], weights, causal, causal)
        np.testing.assert_allclose(ours[row, :length], expected, atol=1e-4)

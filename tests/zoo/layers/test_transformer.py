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


@pytest.mark.parametrize("first_only", [False, True])
def test_adapters_act_as_they_do_when_merged_into_their_kernels(first_only):
    x = np.random.default_rng(1).normal(size=(1, 5, 8)).astype(np.float32)
    stack = Transformer(layers=2, heads=2, intermediate_size=6, lora_rank=2)
    ours, weights = run(
        lambda: stack(tf.constant(x[0]), Packing(1, 5), True, first_only=first_only)
    )
    layers = [name.removesuffix("lora_up") for name in weights if name.endswith("lora_up")]
    assert len(layers) == 8
    for layer in layers:
        product = weights[f"{layer}lora_down"] @ weights[f"{layer}lora_up"]
        assert product.any()
        weights[f"{layer}kernel"] = weights[f"{layer}kernel"] + 2 * product
    np.testing.assert_allclose(ours, by_numpy(x[0], weights, False, False)[: len(ours)], atol=1e-4)


def test_a_sequence_that_is_extended_in_parts_equals_the_whole():
    x = np.random.default_rng(1).normal(size=(6, 8)).astype(np.float32)
    stack = Transformer(layers=2, heads=2, intermediate_size=6, causal=True, pre_norm=True)

    def build():
        past, parts = [tf.zeros([2, 2, 0, 4])] * 2, []
        for part in np.split(x, [3, 4]):
            hidden, past = stack.extend(tf.constant(part), past)
            parts.append(hidden)
        return tf.concat(parts, axis=0)

    ours, weights = run(build)
    np.testing.assert_allclose(ours, by_numpy(x, weights, True, True), atol=1e-4)


@pytest.mark.parametrize("training", [False, True])
def test_a_layer_scale_multiplies_its_branch_with_any_adapter(training):
    x = np.random.default_rng(1).normal(size=(5, 8)).astype(np.float32)
    stack = Transformer(layers=2, heads=2, intermediate_size=6, layer_scale=True, lora_rank=2)
    ours, weights = run(lambda: stack(tf.constant(x), Packing(1, 5), training))
    for layer in [name.removesuffix("lora_up") for name in weights if name.endswith("lora_up")]:
        weights[f"{layer}kernel"] += 2 * weights[f"{layer}lora_down"] @ weights[f"{layer}lora_up"]
    for branch in [name.removesuffix("output/bias") for name in weights if "output/bias" in name]:
        for name in ("kernel", "bias"):
            weights[f"{branch}output/{name}"] *= weights[f"{branch}scale"]
    np.testing.assert_allclose(ours, by_numpy(x, weights, False, False), atol=1e-4)

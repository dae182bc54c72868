import numpy as np
import pytest
import tensorflow as tf

from tests import checkpoints
from zoo.backbones import bert
from zoo.layers import masking
from zoo.layers.packing import Packing
from zoo.layers.transformer import Transformer

LENGTHS = [5, 1, 3]
SHAPES = {"packed": [None, None], "static": [3, 5]}


def run(build):
    """With random weights, so that no bias or scale is at a value that hides a mistake."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.create_global_step()
        with tf.compat.v1.variable_scope("", reuse=tf.compat.v1.AUTO_REUSE):
            outputs = build()
        session.run(tf.compat.v1.global_variables_initializer())
        random, weights = np.random.default_rng(0), {}
        for variable in tf.compat.v1.trainable_variables():
            weights[variable.op.name] = random.normal(0, 0.5, variable.shape)
            variable.load(weights[variable.op.name], session)
        return session.run(outputs), weights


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


def test_the_shortcut_for_the_first_token_and_static_shapes_give_the_same_gradients(tmp_path):
    pieces = checkpoints.fitted_pieces(tmp_path, [tf.constant(["a b c d"] * 2)], max_length=5)
    hparams = bert.EncoderHParams(layers=2, hidden_size=8, heads=2, intermediate_size=6)
    values = np.random.default_rng(1).integers(9, size=(3, 5))

    def results(shape, first_only):
        ids = tf.compat.v1.placeholder_with_default(values, SHAPES[shape])
        out = bert.encode(ids, tf.constant(LENGTHS), pieces, hparams, False, first_only=first_only)
        first = out.tokens if first_only else out.padded()[:, 0]
        gradients = tf.gradients(tf.sin(first), tf.compat.v1.trainable_variables())
        return tf.concat([tf.reshape(x, [-1]) for x in [first, *gradients]], axis=0)

    ways = [("static", False), ("packed", False), ("packed", True)]
    (plain, *others), _ = run(lambda: [results(*way) for way in ways])
    np.testing.assert_allclose(others, [plain, plain], atol=1e-4)


@pytest.mark.parametrize("name", checkpoints.REAL)
def test_hidden_states_equal_those_of_transformers(name, tmp_path):
    transformers = pytest.importorskip("transformers")
    source = checkpoints.downloaded(name)
    texts = ["The Quick brown fox jumps over the lazy dog.", "Ünaffable 中文!", "It rains. " * 25]
    inputs = transformers.AutoTokenizer.from_pretrained(source)(
        texts, texts[::-1], padding=True, return_tensors="pt"
    )
    theirs = transformers.AutoModel.from_pretrained(source)(**inputs).last_hidden_state
    pieces = checkpoints.fitted_pieces(tmp_path, pretrained=source)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        ids, segments = (
            tf.compat.v1.placeholder_with_default(inputs[name].numpy(), [None, None])
            for name in ("input_ids", "token_type_ids")
        )
        hparams = bert.EncoderHParams(dropout=0, attention_dropout=0)
        length = inputs["attention_mask"].sum(1).numpy()
        tokens = bert.encode(ids, length, pieces, hparams, True, segments=segments).tokens
        session.run(tf.compat.v1.global_variables_initializer())
        ours = session.run(tokens)
        assert graph.as_graph_def().ByteSize() < 1_000_000
    difference = np.abs(ours - theirs[inputs["attention_mask"].bool()].detach().numpy()).max()
    print(f"largest difference for {name}: {difference:.1e}")
    assert difference < 1e-4


PIECES = {"pad_id": 0, "unknown_id": 1, "cls_id": 2, "sep_id": 3, "mask_id": 4, "vocab_size": 9000}


def hidden(ids, lengths, shape, training):
    def build():
        features = {
            "ids": tf.compat.v1.placeholder_with_default(ids, shape),
            "length": tf.constant(lengths),
            "key": tf.constant(ids[:, 1] * 977),
        }
        shown, places = masking.hide(features, PIECES, 0.15, training)
        return shown, places.take(features["ids"]), places.weights()

    shown, true, weights = run(build)[0]
    return shown, true[weights > 0]


def test_masking_follows_berts_proportions_and_spares_special_pieces():
    ids = np.tile(np.array([2, *range(10, 50), 1, 3, 0], np.int32), [1000, 1])
    shown, true = hidden(ids, [43] * 1000, [None, None], training=True)
    assert len(true) == 6000 and set(true) == set(range(10, 50))
    changed = shown != ids
    assert all(set(ids[row, changed[row]]) <= set(true[6 * row :][:6]) for row in range(1000))
    assert np.sum(shown == 4) / 6000 == pytest.approx(0.8, abs=0.02)
    assert np.sum(changed) / 6000 == pytest.approx(0.9, abs=0.02)


def test_evaluation_hides_the_same_pieces_whatever_the_batch_and_its_padding():
    ids = np.arange(10, 100, dtype=np.int32).reshape(3, 30)
    shown, true = hidden(ids, [20, 2, 0], [3, 30], training=False)
    alone, true_alone = hidden(ids[:1, :20], [20], [None, None], training=False)
    assert shown[0, :20].tolist() == alone[0].tolist()
    assert true[:3].tolist() == true_alone.tolist()
    assert len(true) == 4

import numpy as np
import pytest
import tensorflow as tf

from tests import checkpoints
from tests.zoo.layers.graphs import run
from tests.zoo.layers.test_transformer import LENGTHS, SHAPES
from zoo.backbones import bert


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

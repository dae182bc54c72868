import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from input_fns import DataError
from input_fns.sources.source import Column, Layout
from tests import checkpoints, random_checkpoints
from tests.zoo.layers.graphs import run
from tests.zoo.layers.test_transformer import LENGTHS, SHAPES
from zoo.backbones import encoder
from zoo.kernels import library


def test_the_shortcut_for_the_first_token_and_static_shapes_give_the_same_gradients(tmp_path):
    pieces = checkpoints.fitted_pieces(tmp_path, [tf.constant(["a b c d"] * 2)], max_length=5)
    hparams = encoder.EncoderHParams(layers=2, hidden_size=8, heads=2, intermediate_size=6)
    values = np.random.default_rng(1).integers(9, size=(3, 5))

    def results(shape, first_only):
        ids = tf.compat.v1.placeholder_with_default(values, SHAPES[shape])
        out = encoder.encode(
            ids, tf.constant(LENGTHS), pieces, hparams, False, first_only=first_only
        )
        first = out.tokens if first_only else out.padded()[:, 0]
        gradients = tf.gradients(tf.sin(first), tf.compat.v1.trainable_variables())
        return tf.concat([tf.reshape(x, [-1]) for x in [first, *gradients]], axis=0)

    ways = [("static", False), ("packed", False), ("packed", True)]
    (plain, *others), _ = run(lambda: [results(*way) for way in ways])
    np.testing.assert_allclose(others, [plain, plain], atol=1e-4)


TEXTS = ["The Quick brown fox jumps over the lazy dog.", "Ünaffable 中文 <pad>!", "It rains. " * 25]
OTHERS = (
    *("distilbert/distilbert-base-uncased", "FacebookAI/roberta-base"),
    *("FacebookAI/xlm-roberta-base", "sentence-transformers/all-mpnet-base-v2"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


def encoded_pairs(source, directory, kernels=False):
    """The features of pairs of `TEXTS`, and the hidden states of their real pieces."""
    pieces = checkpoints.fitted_pieces(directory, pretrained=str(source))
    layout = Layout(inputs=(Column("text", "text"), Column("text_pair", "text")))
    pieces = dataclasses.replace(pieces, layout=layout)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        if kernels:
            library.allow()
        texts = {"text": tf.constant(TEXTS), "text_pair": tf.constant(TEXTS[::-1])}
        features = pieces.encode(texts, pieces.tables())
        hparams = encoder.EncoderHParams(dropout=0, attention_dropout=0)
        ids, length, segments = (features[name] for name in ("ids", "length", "segments"))
        tokens = encoder.encode(ids, length, pieces, hparams, True, segments).tokens
        session.run(
            [tf.compat.v1.global_variables_initializer(), tf.compat.v1.tables_initializer()]
        )
        assert graph.as_graph_def().ByteSize() < 1_000_000
        return session.run([ids, tokens])


def assert_equal_to_transformers(source, inputs, ids, tokens):
    from transformers import AutoModel

    np.testing.assert_array_equal(ids, inputs["input_ids"])
    theirs = AutoModel.from_pretrained(source)(**inputs).last_hidden_state
    difference = np.abs(tokens - theirs[inputs["attention_mask"].bool()].detach().numpy()).max()
    print(f"largest difference for {source}: {difference:.1e}")
    assert difference < 1e-4


@pytest.mark.parametrize("kind", random_checkpoints.ENCODERS)
def test_a_random_checkpoints_ids_and_hidden_states_equal_those_of_transformers(kind, tmp_path):
    source = random_checkpoints.save(kind, tmp_path, "MaskedLM")
    inputs = random_checkpoints.inputs_for(source, list(zip(TEXTS, TEXTS[::-1], strict=True)))
    assert_equal_to_transformers(source, inputs, *encoded_pairs(source, tmp_path, kernels=True))


@pytest.mark.parametrize("name", checkpoints.REAL + checkpoints.large(*OTHERS))
def test_a_real_checkpoints_ids_and_hidden_states_equal_those_of_transformers(name, tmp_path):
    transformers = pytest.importorskip("transformers")
    source = checkpoints.downloaded(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    inputs = tokenizer(TEXTS, TEXTS[::-1], padding=True, return_tensors="pt")
    assert_equal_to_transformers(source, inputs, *encoded_pairs(source, tmp_path))


@pytest.mark.parametrize(
    "config, cause",
    [
        ({"position_embedding_type": "relative_key"}, "relative_key is not supported"),
        ({"hidden_act": "swish"}, "swish is not supported"),
        ({"num_hidden_layers": 2}, "lack encoder.layer.1"),
        ({"intermediate_size": 13}, "lack encoder.layer.0.intermediate.dense.weight in the shape"),
        ({"hidden_size": "8"}, "hidden_size='8'"),
        ({"num_attention_heads": 3}, "the heads do not divide"),
    ],
)
def test_a_config_that_the_network_or_the_weights_do_not_fit_is_refused(tmp_path, config, cause):
    with pytest.raises(DataError, match=cause):
        encoded_pairs(checkpoints.made_up(tmp_path / "model", **config), tmp_path)

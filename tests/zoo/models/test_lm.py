"""The language model's commands and export, against the same networks in PyTorch."""

import dataclasses
import functools
import json

import numpy as np
import pytest
import tensorflow as tf

import zoo as library
from input_fns.features.stream import EVALUATION_STREAMS
from input_fns.sources.samples import open_sample
from input_fns.sources.source import Layout, ReaderOptions
from tests.commands import checkpoint, evaluate, refusal, zoo
from tests.http_server import serving
from tests.optional import Optional
from zoo.models import lm
from zoo.run.run import Run

torch = Optional("torch")

STEPS, WINDOW, HIDDEN, HEADS = 50, 6, 16, 2
SHARED = f"layers=2,hidden_size={HIDDEN},embedding_size=12,max_length={WINDOW},ema_decay=0"
VARIANTS = {
    "lstm": "softmax_samples=30",
    "transformer": f"architecture=transformer,heads={HEADS},level=char,tie_embeddings=false",
}
TEXTS = ["", "the baker", " the Zürich  smith\n\nwalks ", "when it rains , the old " * 9]


class Trained:
    """A run, and its network once more."""

    def __init__(self, folder, is_lstm):
        self.folder, self.is_lstm = folder, is_lstm
        self.predictor = library.load(folder)
        self.tokens = (folder / "schema" / "tokens.txt").read_text().split("\n")[:-1]
        self.tokens[0] = "\n"

    @functools.cached_property
    def weights(self):
        return {n: torch.tensor(v) for n, v in checkpoint(self.folder, STEPS).items()}

    def ids(self, text):
        """After an end of line."""
        split = str.split if self.is_lstm else list
        tokens = [token for line in text.split("\n") for token in ("\n", *split(line))]
        return [self.tokens.index(token) if token in self.tokens else 1 for token in tokens]

    def lstm(self, ids):
        module = torch.nn.LSTM(12, HIDDEN, 2).requires_grad_(False)
        for layer, (inner, recurrent, bias, second_bias) in enumerate(module.all_weights, 1):
            kernel = self.weights[f"lstm{layer}/kernel"]
            inner[:], recurrent[:] = kernel[:-HIDDEN].T, kernel[-HIDDEN:].T
            bias[:], second_bias[:] = self.weights[f"lstm{layer}/bias"], 0
        return module(self.weights["embedding/table"][ids])

    def transformer(self, ids):
        weights = self.weights

        def dense(x, name):
            return x @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

        def norm(x, name):
            return torch.nn.functional.layer_norm(
                x, [HIDDEN], weights[f"{name}/scale"], weights[f"{name}/offset"]
            )

        x = dense(
            weights["embedding/table"][ids] + weights["positions/table"][: len(ids)], "widening"
        )
        for layer in ("layer1", "layer2"):
            qkv = dense(norm(x, f"{layer}/attention/norm"), f"{layer}/attention/qkv")
            heads = qkv.reshape(len(ids), 3, HEADS, -1).permute(1, 2, 0, 3)
            mixed = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
            x = x + dense(mixed.transpose(0, 1).flatten(1), f"{layer}/attention/output")
            wide = dense(
                norm(x, f"{layer}/feed_forward/norm"), f"{layer}/feed_forward/intermediate"
            )
            x = x + dense(torch.nn.functional.gelu(wide), f"{layer}/feed_forward/output")
        return norm(x, "norm")

    def logits(self, ids):
        weights = self.weights
        if self.is_lstm:
            hidden = self.lstm(ids)[0] @ weights["projection/kernel"]
            return hidden @ weights["embedding/table"].T + weights["logits/bias"]
        hidden = torch.cat([self.transformer(part) for part in torch.tensor(ids).split(WINDOW)])
        return hidden @ weights["logits/table"].T + weights["logits/bias"]

    def loss(self, ids):
        targets = torch.tensor(ids[1:])
        return torch.nn.functional.cross_entropy(
            self.logits(ids[:-1]), targets, reduction="sum"
        ).item()


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(f"lm-{name}")) for name in VARIANTS],
)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm") / "run"
    flags = {"hparams_set": "tiny", "hparams": f"{SHARED},{VARIANTS[request.param]}"}
    zoo("train", model="lm", data="sample:prose", **flags, train_steps=STEPS, model_dir=folder)
    return Trained(folder, request.param == "lstm")


def test_it_learns_more_than_how_common_each_token_is(trained):
    evaluation = json.loads((trained.folder / "metrics.json").read_text())["best"]
    (rows,) = open_sample("prose", ReaderOptions(), "train").read(Layout(), labelled=False)
    _, counts = np.unique(trained.ids("\n".join(rows.inputs["text"])), return_counts=True)
    frequencies = counts / counts.sum()
    assert evaluation["loss"] < -np.sum(frequencies * np.log(frequencies)) - 0.15


def test_scores_equal_pytorchs_for_empty_unknown_and_overlong_texts(trained):
    for text, found in zip(TEXTS, trained.predictor.predict(TEXTS), strict=True):
        ids = trained.ids(text + "\n")
        loss, count = trained.loss(ids), len(ids) - 1
        expected = {"log_probability": -loss, "perplexity": np.exp(loss / count)}
        expected |= {"tokens": count, "unknown_tokens": ids.count(1)}
        assert found == pytest.approx(expected, rel=1e-4)


def test_evaluation_counts_every_token_once_on_the_full_softmax(trained, tmp_path):
    text = "\n".join([*TEXTS * 5, "the end"]) + "\n"
    (tmp_path / "text.txt").write_text(text)
    ids = trained.ids(text)
    count = len(ids) - 1
    stretch = WINDOW * -(-count // (EVALUATION_STREAMS * WINDOW))
    assert stretch > WINDOW and count % WINDOW
    loss = sum(trained.loss(ids[i : i + stretch + 1]) for i in range(0, count, stretch)) / count
    found = evaluate(trained.folder, tmp_path / "text.txt")
    assert (found["tokens"], found["unknown_tokens"]) == (count, ids.count(1))
    assert [found["loss"], np.log(found["perplexity"])] == pytest.approx([loss, loss], rel=1e-5)


def test_at_temperature_0_each_token_is_pytorchs_likeliest(trained):
    continuations = trained.predictor.generate(TEXTS, length=9, temperature=0)
    for text, continuation in zip(TEXTS, continuations, strict=True):
        ids = trained.ids(text)
        for _ in range(9):
            logits = trained.logits(ids if trained.is_lstm else ids[-WINDOW:])[-1]
            logits[1] = -np.inf
            ids.append(logits.argmax().item())
        assert trained.ids(text + continuation) == ids


def test_a_continuation_depends_on_its_own_text_and_seed_alone(trained):
    predictor = trained.predictor
    together = predictor.generate(TEXTS, length=30, seed=4)
    assert together == [predictor.generate([text], length=30, seed=4)[0] for text in TEXTS]
    assert not set(together) & set(predictor.generate(TEXTS, length=30, seed=5))
    assert predictor.generate(TEXTS, length=0) == [""] * len(TEXTS)
    assert predictor.predict(TEXTS) == [predictor.predict([text])[0] for text in TEXTS]


def test_the_command_the_server_and_plain_tensorflow_continue_alike(trained, tmp_path):
    settings = {"length": 12, "temperature": 1.5, "top_k": 20, "top_p": 0.9, "seed": 7}
    expected = trained.predictor.generate(TEXTS, **settings)
    data, export = tmp_path / "prompts.jsonl", str(trained.folder / "export" / "1")
    data.write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    printed = zoo("predict", model_dir=export, data=data, **settings).json_lines()
    assert printed == [{"text": t, "continuation": c} for t, c in zip(TEXTS, expected, strict=True)]

    columns = {name: tf.fill([len(TEXTS)], value) for name, value in settings.items()}
    plain = tf.saved_model.load(export)
    outputs = plain.signatures["generate"](text=tf.constant(TEXTS), **columns)
    assert [text.decode() for text in outputs["continuation"].numpy()] == expected

    def post(**changed):
        rows = [{"text": text, **settings} for text in TEXTS]
        body = {"signature_name": "generate", "instances": [{**rows[0], **changed}, *rows[1:]]}
        return client.post(body).json

    with serving(export, max_generated=20_000) as client:
        assert post(length=0, seed=1)["predictions"] == ["", *expected[1:]]
        assert "length must be a whole number from 0 to 10,000" in post(length=10_001)["error"]
        assert "raise --max_generated" in post(length=20_000)["error"]


def test_bad_settings_and_a_missing_signature_are_refused(trained):
    flags = {"model_dir": trained.folder, "data": "sample:prose"}
    assert "top_p must be a number from 0 to 1, not 90" in refusal("predict", **flags, top_p=90)
    with pytest.raises(ValueError, match="length must be a whole number"):
        trained.predictor.generate(["a"], length=2.5)
    with pytest.raises(ValueError, match="lm cannot give embeddings"):
        trained.predictor.embed(["a"])


@pytest.mark.parametrize(
    "trained", [pytest.param("lstm", marks=pytest.mark.xdist_group("lm-lstm"))], indirect=True
)
def test_training_carries_each_streams_state_until_it_starts_anew(trained):
    run = Run(str(trained.folder))
    hparams = dataclasses.replace(run.hparams, learning_rate=0.0, dropout=0.0)
    ids = np.random.default_rng(0).integers(len(trained.tokens), size=(2, 2 * WINDOW + 1))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        features = {
            "ids": tf.compat.v1.placeholder(tf.int32, [None, WINDOW + 1]),
            "stream": tf.constant([5, 2]),
            "continues": tf.compat.v1.placeholder(tf.bool, [None]),
        }
        spec = lm.model_fn(features, None, "train", {**run.params(), "hparams": hparams})
        tf.compat.v1.train.Saver().restore(session, run.checkpoint().prefix)
        for part, continues in [(ids[:, : WINDOW + 1], [0, 0]), (ids[:, WINDOW:], [1, 0])]:
            session.run(spec.train_op, {features["ids"]: part, features["continues"]: continues})
        (state,) = session.run(tf.compat.v1.global_variables("train_op/carried_state"))
    for stream, read in [(5, ids[0, :-1]), (2, ids[1, WINDOW:-1])]:
        outputs, cells = trained.lstm(read)[1]
        np.testing.assert_allclose(
            state[stream], torch.stack([cells, outputs], 1).flatten(), atol=1e-5
        )
    np.testing.assert_array_equal(state[0], trained.weights["train_op/carried_state"][0])

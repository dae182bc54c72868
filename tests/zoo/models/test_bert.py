import itertools
import shutil

import numpy as np
import pytest
import tensorflow as tf

import input_fns
from input_fns.sources.source import Rows
from tests import checkpoints, made_up
from tests.commands import checkpoint, read_json, refusal, zoo
from zoo import load
from zoo.bridge.estimator import Estimator, RunConfig
from zoo.models import bert
from zoo.run.run import Run

pytestmark = pytest.mark.xdist_group("bert")

TEXTS = ["The capital of [MASK] is [MASK].", "No gap here", "", "She was play[MASK] chess."]


@pytest.fixture(scope="module")
def pretrained_run(tmp_path_factory):
    """bert_mlm with the tiny checkpoint's weights unchanged. The checkpoint is then removed."""
    folder = tmp_path_factory.mktemp("mlm")
    source = shutil.copytree(checkpoints.downloaded(checkpoints.TINY), folder / "source")
    (folder / "text.txt").write_text("".join(f"This is line {n}.\n\n" for n in range(40)))
    flags = {"model": "bert_mlm", "data": folder / "text.txt", "model_dir": folder / "run"}
    zoo("train", **flags, train_steps=1, hparams=f"pretrained={source},learning_rate=0")
    shutil.rmtree(source)
    return folder / "run"


def test_gaps_and_embeddings_equal_those_of_transformers(pretrained_run):
    transformers = pytest.importorskip("transformers")
    source = checkpoints.downloaded(checkpoints.TINY)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForMaskedLM.from_pretrained(source).requires_grad_(False)
    predictor = load(str(pretrained_run))
    predictions = predictor.predict(TEXTS)
    for text, ours, embedding in zip(TEXTS, predictions, predictor.embed(TEXTS), strict=True):
        inputs = tokenizer(text, return_tensors="pt")
        theirs = model(**inputs, output_hidden_states=True)
        best = theirs.logits[inputs["input_ids"] == tokenizer.mask_token_id].softmax(1).topk(5)
        for choices, chances, ids in zip(ours["masks"], *best, strict=True):
            assert list(choices) == tokenizer.convert_ids_to_tokens(ids.tolist())
            np.testing.assert_allclose(list(choices.values()), chances, atol=1e-4)
        mean = theirs.hidden_states[-1][0].mean(0)
        np.testing.assert_allclose(embedding, mean / mean.norm(), atol=1e-5)
    first, second = (next(iter(choices)) for choices in predictions[0]["masks"])
    assert predictions[0]["text"] == f"The capital of {first} is {second}.".replace(" ##", "")
    assert predictions[1] == {"text": TEXTS[1], "masks": []}
    assert predictor.predict(TEXTS[1:2]) == predictions[1:2]


def test_a_text_with_nothing_to_hide_gets_no_score(pretrained_run, tmp_path):
    (tmp_path / "unknown.txt").write_text("😀 😀\n[MASK]\n", "utf-8")
    line = refusal("evaluate", model_dir=pretrained_run, data=tmp_path / "unknown.txt")
    assert "nothing to score" in line


def test_a_piece_that_continues_a_word_joins_it_and_a_gap_past_the_window_stays(pretrained_run):
    outputs = {
        "pieces": np.array([[[b"##ing"]]], object),
        "probabilities": np.ones([1, 1, 1], np.float32),
        "length": np.array([1]),
    }
    run = Run(str(pretrained_run))
    rows = Rows({run.schema.layout.inputs[0].name: ["play [MASK] far [MASK]"]})
    assert run.head.predictions(outputs, rows)[0]["text"] == "playing far [MASK]"


def test_long_lines_are_cut_into_passages_that_lose_nothing(pretrained_run):
    (feature,) = Run(str(pretrained_run)).schema.features
    lines = ["some words " * 200, " \t", "a" + "語" * 400, "short"]
    stored = feature.store(Rows({feature.layout.inputs[0].name: lines}))["text"].numpy()
    passages = [passage.decode() for passage in stored]
    assert max(map(len, stored)) <= 3 * 126
    assert " ".join(passages[:6]) == lines[0].strip()
    assert "".join(passages[6:]) == lines[2] + lines[3]


def test_bert_takes_its_sizes_vocabulary_and_weights_from_a_pretraining_run(
    pretrained_run, tmp_path
):
    flags = {
        "model": "bert",
        "data": made_up.write_json_lines(tmp_path / "pairs.jsonl", made_up.pairs(100)),
        "text_column": "first",
        "pair_column": "second",
        "model_dir": tmp_path / "run",
        "warm_start_from": pretrained_run,
    }
    assert "leave that hparam out" in refusal("train", **flags, hparams="lowercase=false")
    hparams = "train_only=[pooler,logits],max_length=12"
    started = zoo("train", **flags, train_steps=1, hparams=hparams)
    assert "left as new: pooler/kernel (not there)" in started.err
    assert "longer than 12 pieces" in started.err
    ours, theirs = checkpoint(tmp_path / "run", 1), checkpoint(pretrained_run, 1)
    encoder = {name for name in ours if name.startswith("bert/")}
    assert encoder == {name for name in theirs if name.startswith("bert/")}
    for name in encoder:
        np.testing.assert_array_equal(ours[name], theirs[name])
    assert (
        read_json(tmp_path / "run", "config.json")["schema"]["features"]["wordpiece"]["fitted"][
            "weights"
        ]
        is None
    )


@pytest.mark.slow
def test_a_plain_mirrored_estimator_starts_from_the_checkpoint(tmp_path):
    encoding = input_fns.Encoding(pretrained=str(checkpoints.made_up(tmp_path / "model")))
    data = input_fns.Data("sample:phrases", "wordpiece", tmp_path / "schema", encoding=encoding)
    config = RunConfig(train_distribute=tf.distribute.MirroredStrategy(["/cpu:0"]))
    hparams = bert.BertHParams(total_steps=1, train_only=("logits",))
    params = {"hparams": hparams, "schema": data.schema}
    estimator = Estimator(bert.model_fn, str(tmp_path / "run"), config, params)
    estimator.train(data.training_input_fn(8), steps=1)
    ours, theirs = checkpoint(tmp_path / "run", 1), checkpoints.made_up_weights()
    np.testing.assert_array_equal(ours["pooler/kernel"], theirs["bert.pooler.dense.weight"].T)
    words = theirs["bert.embeddings.word_embeddings.weight"]
    np.testing.assert_array_equal(ours["bert/embeddings/words/table"], words)


@pytest.mark.parametrize(
    "hparams, cause",
    [("heads=3", "must divide"), ("max_length=2", "at least 5"), ("pretrained=no/such", "cache")],
)
def test_impossible_hparams_are_refused(tmp_path, hparams, cause):
    flags = {"model": "bert", "data": "sample:phrases", "model_dir": tmp_path / "run"}
    assert cause in refusal("train", **flags, hparams=hparams)


@pytest.mark.slow
def test_a_sentence_encoder_reads_the_texts_of_a_scored_pair_apart(tmp_path):
    source = checkpoints.made_up(tmp_path / "source", architectures=["BertModel"])
    texts = [row["first"][:9] for row in made_up.pairs(41)]
    rows = [
        {"text": a, "text_pair": b, "label": len(a + b) + i / 50}
        for i, (a, b) in enumerate(itertools.pairwise(texts))
    ]
    flags = {"model": "bert", "hparams": f"pretrained={source},learning_rate=0", "train_steps": 1}
    data = made_up.write_rows(tmp_path / "pairs.csv", rows)
    zoo("train", **flags, data=data, pair_column="text_pair", model_dir=tmp_path / "run")
    assert "pooler/kernel" not in checkpoint(tmp_path / "run", 1)

    # A text paired with itself gives its own vector, which no other text may then change.
    pairs = [("cat", "cat"), ("a long dog", "a long dog"), ("cat", "a long dog"), ("", "cat")]
    cat, dog, both, _ = load(tmp_path / "run").embed(pairs)
    np.testing.assert_allclose(both, (cat + dog) / np.linalg.norm(cat + dog), atol=1e-5)
    assert not np.allclose(cat, dog, atol=1e-3)

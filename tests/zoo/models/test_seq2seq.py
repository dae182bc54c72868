import random

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

import zoo as library
from input_fns.features import source_tokens
from tests import checkpoints, made_up, random_checkpoints
from tests.commands import checkpoint, evaluate, refusal, zoo
from zoo.backbones.t5 import T5, T5Network
from zoo.layers.pointer_generator import DecoderState, coverage_loss
from zoo.run.run import Run

pytestmark = pytest.mark.xdist_group("seq2seq")


def greetings(names, count):
    pick = random.Random(count).choice
    rows = [(pick(names), pick(["Oslo", "Rome", "Lima"]), pick(names)) for _ in range(count)]
    return [
        {"id": n, "text": f"{a} met {b} in {city}", "city": city, "reply": f"Dear {b}, thank {a}."}
        for n, (a, city, b) in enumerate(rows)
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seq2seq")
    names = [a + b for a in "ABCDE" for b in ("da", "li", "mo", "ru")]
    data = made_up.write_rows(folder / "train.csv", greetings(names, 600))
    flags = {"hparams_set": "tiny", "train_steps": 150, "model_dir": folder / "run"}
    said = zoo("train", data=data, target_column="reply", **flags).err
    assert "--model=seq2seq" in said and "Reading words" in said and "'id' looks like an id" in said
    return folder / "run"


def test_it_copies_words_that_it_has_never_seen(run):
    rows = greetings(["Zoltán", "Xiù", "Ωμέγα", "Quentin"], 12)
    assert [one["text"] for one in library.load(run).predict(rows)] == [r["reply"] for r in rows]


def test_its_scores_are_sacrebleus_on_what_predict_writes(run, tmp_path):
    rows = greetings(["Ada", "Bli", "Unheard"], 70)
    for row in rows[::3]:
        row["reply"] = row["reply"].replace("thank", "please thank dear old")
    data = made_up.write_rows(tmp_path / "test.csv", rows)
    said = [one["text"] for one in zoo("predict", model_dir=run, data=data).json_lines()]
    true, found = [row["reply"] for row in rows], evaluate(run, data)
    assert 0.3 < found["bleu"] < 0.9
    assert found["bleu"] == pytest.approx(sacrebleu.corpus_bleu(said, [true]).score / 100)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(said, [true]).score / 100)
    assert found["exact_match"] == pytest.approx(np.mean(np.equal(said, true)))
    for name, metric in Run(str(run)).head.metrics_of([{"text": t} for t in said], true).items():
        assert metric(np.ones(len(true))) == pytest.approx(found[name])


def test_the_confidence_in_a_right_answer_is_its_likelihood(run, tmp_path):
    """Beam search and teacher forcing take separate paths through the model."""
    (row,) = greetings(["Ada", "Unheard"], 1)
    (said,) = library.load(run).predict([row])
    loss = evaluate(run, made_up.write_json_lines(tmp_path / "one.jsonl", [row]))["loss"]
    assert said["text"] == row["reply"]
    assert -np.log(said["confidence"]) / 7 == pytest.approx(
        loss, abs=1e-5
    )  # six tokens, and the end


def test_empty_and_overlong_inputs_get_an_answer(run):
    rows = [{"text": "", "city": ""}, {"text": "Ada met " * 5000, "city": None}]
    assert [type(one["text"]) for one in library.load(run).predict(rows)] == [str, str]


@pytest.mark.parametrize("level", ["word", "char"])
def test_tokens_joined_give_the_text_back(level):
    texts = ["It's 3.5% (naïve)!", "中文 and e\u0301", "two\x1elines", "", "😀 x"]
    tokens = source_tokens._split(tf.constant([t.replace("\x1e", " \r\n") for t in texts]), level)
    assert [b"".join(row).decode().strip(" ") for row in tokens.to_list()] == texts


def test_the_coverage_loss_is_the_papers():
    attention = np.random.default_rng(0).dirichlet(np.ones(4), 5)
    states = DecoderState(None, None, None, attention, np.cumsum(attention, 0))
    expected = [np.minimum(attention[t], attention[:t].sum(0)).sum() for t in range(5)]
    np.testing.assert_allclose(coverage_loss(states), expected)


def test_the_text_to_write_must_be_named_and_only_for_this_model(tmp_path):
    flags = {"data": made_up.write_rows(tmp_path / "a.csv", greetings(["A"], 9))}
    flags["model_dir"] = tmp_path / "run"
    assert "--target_column=reply" in refusal("train", model="seq2seq", **flags)
    assert "cannot" in refusal("train", model="swem", target_column="reply", **flags)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["relu", "gated-gelu", *checkpoints.large("google-t5/t5-small", "google/flan-t5-small")]
)
def test_t5_gives_the_logits_and_the_greedy_text_of_transformers(name, tmp_path):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    if "/" in name:
        source = checkpoints.downloaded(name)
    else:
        config = {"feed_forward_proj": name, "tie_word_embeddings": name == "relu"}
        source = random_checkpoints.save("t5", tmp_path, "Seq2SeqLM", **config)
    texts = ["translate English to German: The quick fox plays chess in Paris.", "She, Anna!"]
    rows = [{"text": f"{n} {texts[n % 2]}", "target": "the lazy dog " * 8} for n in range(20)]
    hparams = f"pretrained={source},learning_rate=0,beam_width=1,max_length=64"
    flags = {"model": "seq2seq", "hparams": hparams, "train_steps": 1, "model_dir": tmp_path / "r"}
    zoo("train", data=made_up.write_rows(tmp_path / "a.csv", rows), **flags)

    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(source).requires_grad_(False)
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(f"{source}/tokenizer.json")
    run = Run(str(tmp_path / "r"))
    (feature,) = run.schema.features
    for text, said in zip(texts, library.load(tmp_path / "r").predict(texts), strict=True):
        ids = torch.tensor([tokenizer.encode(text).ids])
        most = min(64, feature.fitted.longest_target + 2 * ids.shape[1])
        written = theirs.generate(ids, max_new_tokens=most, num_beams=1, do_sample=False)[0]
        assert said["text"] == tokenizer.decode(written.tolist()).strip()

    inputs = random_checkpoints.inputs_for(source, texts)
    previous = torch.arange(40).reshape(2, 20)
    expected = theirs(**inputs, decoder_input_ids=previous).logits.numpy()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        ours = T5Network(T5.of_feature(feature), run.hparams, training=False)
        present = tf.constant(inputs["attention_mask"].numpy() > 0)
        memory = ours.encode(tf.constant(inputs["input_ids"].numpy()), present)
        x, _ = ours.decode(tf.constant(previous.numpy()), memory, present, ours.no_past(memory))
        logits = ours.logits(tf.reshape(x, [40, -1]))
        weights = checkpoint(tmp_path / "r", 1)
        for variable in tf.compat.v1.global_variables():
            variable.load(weights[variable.op.name], session)
        np.testing.assert_allclose(session.run(logits), expected.reshape(40, -1), 1e-4, 2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("more", ["tune_blocks=2", "lora_rank=2"])
def test_t5_learns_with_only_a_part_tuned(more, tmp_path):
    source = random_checkpoints.save("t5", tmp_path, "Seq2SeqLM")
    hparams = f"pretrained={source},learning_rate=0.02,max_length=12,dropout=0,{more}"
    flags = {"model": "seq2seq", "hparams": hparams, "train_steps": 30, "eval_every": 10}
    zoo("train", **flags, model_dir=tmp_path / "run")
    first, *_, last = Run(str(tmp_path / "run")).history().evaluations
    assert last["loss"] < first["loss"]
    before, after = (checkpoint(tmp_path / "run", step) for step in (10, 30))
    name = "backbone/layer1/attention/query/kernel"
    np.testing.assert_array_equal(before[name], after[name])

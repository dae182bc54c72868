"""`lm` from a GPT-2 checkpoint, against Transformers."""

import shutil

import numpy as np
import pytest

from tests import checkpoints, random_checkpoints
from tests.commands import (
    assert_identical,
    checkpoint,
    copy_as_if_killed,
    evaluate,
    read_json,
    train_without_export,
    zoo,
)
from zoo import load

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gpt2")]

TEXTS = ["The quick brown fox", "It's raining  in Paris,\n\nAnna 😀!", "She"]
WINDOW = 16


@pytest.fixture(scope="module", params=["random", *checkpoints.large("distilbert/distilgpt2")])
def both(request, tmp_path_factory):
    """A run with the checkpoint's weights unchanged, and Transformers' model and tokenizer."""
    tokenizers, transformers = map(pytest.importorskip, ("tokenizers", "transformers"))
    folder = tmp_path_factory.mktemp("gpt2")
    if request.param == "random":
        source = random_checkpoints.save("gpt2", folder, "CausalLM")
    else:
        source = shutil.copytree(checkpoints.downloaded(request.param), folder / "source")
    (folder / "text.txt").write_text("".join(f"This is line {n}.\n\n" for n in range(40)))
    hparams = f"pretrained={source},learning_rate=0,max_length={WINDOW}"
    zoo("train", data=folder / "text.txt", hparams=hparams, train_steps=1, model_dir=folder / "run")
    model = transformers.AutoModelForCausalLM.from_pretrained(source).requires_grad_(False)
    tokenizer = tokenizers.Tokenizer.from_file(f"{source}/tokenizer.json")
    shutil.rmtree(source)
    return folder / "run", model, tokenizer


def losses(model, ids):
    import torch

    ids = torch.tensor(ids)
    logits = model(ids[None, :-1]).logits[0]
    return torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none").numpy()


def test_a_texts_perplexity_is_that_of_transformers(both):
    run, model, tokenizer = both
    *scores, empty = load(run).predict([*TEXTS[:2], ""])
    for text, ours in zip(TEXTS, scores, strict=False):
        theirs = losses(model, tokenizer.encode(text).ids)
        assert ours["tokens"] == len(theirs)
        assert ours["perplexity"] == pytest.approx(np.exp(theirs.mean()), rel=1e-4)
    assert empty["tokens"] == 0


def test_a_files_perplexity_is_that_of_transformers_over_the_same_windows(both):
    run, model, tokenizer = both
    ids = tokenizer.encode(run.with_name("text.txt").read_text()[:-1]).ids
    ids = [ids[-1], *ids, ids[-1]]  # a newline comes first, as the last line's end does
    theirs = [losses(model, ids[at : at + WINDOW + 1]) for at in range(0, len(ids) - 1, WINDOW)]
    ours = evaluate(run, run.with_name("text.txt"))
    assert ours["tokens"] == len(ids) - 1
    assert ours["perplexity"] == pytest.approx(np.exp(np.concatenate(theirs).mean()), rel=1e-4)


def test_the_greedy_continuation_is_that_of_transformers(both):
    import torch

    run, model, tokenizer = both
    predictor = load(run)
    for text, ours in zip(TEXTS, predictor.generate(TEXTS, length=12, temperature=0), strict=True):
        ids = tokenizer.encode(text).ids
        theirs = model.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False)
        assert ours == tokenizer.decode(theirs[0, len(ids) :].tolist())
    # Past the window, and from a prompt that is longer than it or empty.
    assert all(predictor.generate(["a dog " * 40, ""], length=70, top_k=3, seed=1))


@pytest.mark.parametrize("more", ["", ",lora_rank=4"])
def test_tuning_lowers_the_perplexity(tmp_path, more):
    source, run = random_checkpoints.save("gpt2", tmp_path, "CausalLM"), tmp_path / "run"
    hparams = f"pretrained={source},learning_rate=0.01{more}"
    zoo("train", data="sample:prose", hparams=hparams, train_steps=60, eval_every=10, model_dir=run)
    first, *_, last = read_json(run, "metrics.json")["evaluations"]
    assert last["perplexity"] < 0.9 * first["perplexity"]


def test_a_run_resumes_without_its_first_weights_and_with_a_damaged_tokenizer(tmp_path):
    source, run = random_checkpoints.save("gpt2", tmp_path, "CausalLM"), tmp_path / "run"
    flags = {"data": "sample:prose", "hparams": f"pretrained={source}", "train_steps": 4}
    train_without_export(**flags, eval_fraction=0.01, save_every=2, model_dir=run)
    broken = copy_as_if_killed(run, tmp_path / "broken", 4)
    for path in (broken / "schema").glob("pretrained.ckpt*"):
        path.unlink()
    (broken / "schema" / "merges.tsv").write_text("1\tx")
    train_without_export(**flags, eval_fraction=0.01, model_dir=broken)
    assert_identical(checkpoint(broken, 4), checkpoint(run, 4))

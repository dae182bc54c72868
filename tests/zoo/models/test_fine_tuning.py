"""Encoders of text from checkpoints: their heads, their pooling, LoRA and the frozen mode."""

import json

import numpy as np
import pytest
import tensorflow as tf

from tests import made_up, random_checkpoints
from tests.commands import checkpoint, evaluate, read_json, refusal, train_without_export, zoo
from zoo import load
from zoo.train_op.state import is_state

pytestmark = pytest.mark.slow

TEXTS = ["The quick fox jumps.", "It's raining in Paris, Anna!", ""]
UNCHANGED = "learning_rate=0,calibrate_probabilities=false"


def labelled(folder, labels):
    rows = [{"text": f"the old dog {n}", "label": labels[n % len(labels)]} for n in range(30)]
    return made_up.write_json_lines(folder / "rows.jsonl", rows)


@pytest.mark.parametrize(
    "kind, labels, outputs, more",
    [
        ("bert", ["bad", "good", "so so"], [2, 0, 1], ""),
        ("distilbert", ["0", "1", "2"], [0, 1, 2], ",tune_blocks=0"),
        ("roberta", ["bad", "good"], [2, 0], ",lora_rank=2"),
    ],
)
def test_a_classifier_keeps_its_head_for_its_own_labels(kind, labels, outputs, more, tmp_path):
    from transformers import AutoModelForSequenceClassification

    theirs = ["GOOD", "SO SO", "BAD"]
    source = random_checkpoints.save(kind, tmp_path, "SequenceClassification", theirs)
    flags = {"data": labelled(tmp_path, labels), "train_steps": 1, "model_dir": tmp_path / "run"}
    said = zoo("train", **flags, model="bert", hparams=f"pretrained={source},{UNCHANGED}{more}")
    assert "Its head is kept" in said.err
    model = AutoModelForSequenceClassification.from_pretrained(source)
    logits = model(**random_checkpoints.inputs_for(source, TEXTS)).logits.detach()
    ours = [list(one["probabilities"].values()) for one in load(tmp_path / "run").predict(TEXTS)]
    np.testing.assert_allclose(ours, logits[:, outputs].softmax(1), atol=1e-5)


def test_fine_tuning_takes_the_steps_that_pytorch_does(tmp_path):
    import torch
    from transformers import AutoModelForSequenceClassification

    source = random_checkpoints.save("distilbert", tmp_path, "SequenceClassification", "ab")
    data, run = labelled(tmp_path, "ab"), tmp_path / "run"
    hparams = f"pretrained={source},learning_rate=0.01,lr_decay=constant,warmup_fraction=0"
    hparams += ",batch_size=6,shuffle=false,dropout=0,attention_dropout=0"
    flags = {"data": data, "eval_data": data, "train_steps": 5, "model_dir": run}
    train_without_export(**flags, model="bert", hparams=hparams)

    model = AutoModelForSequenceClassification.from_pretrained(source)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.01},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, 0.01, eps=1e-6)
    for batch in torch.arange(30).split(6):
        inputs = random_checkpoints.inputs_for(source, [f"the old dog {n}" for n in batch.tolist()])
        model(**inputs, labels=batch % 2).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    theirs = model.distilbert.embeddings.word_embeddings.weight.detach()
    np.testing.assert_allclose(checkpoint(run, 5)["bert/embeddings/words/table"], theirs, atol=1e-4)


def test_a_head_that_must_go_is_named_and_its_vectors_are_not_those_of_a_kept_one(tmp_path):
    source = random_checkpoints.save("bert", tmp_path, "SequenceClassification", ["NEG", "POS"])
    flags = {"data": labelled(tmp_path, ["bad", "good"]), "model": "bert", "train_steps": 1}
    flags["hparams"] = f"pretrained={source},tune_blocks=0"
    said = train_without_export(**flags, model_dir=tmp_path / "new").err
    assert "head is left out" in said and "'NEG', 'POS'" in said
    renamed = {"label_map": "bad=neg,good=pos", "model_dir": tmp_path / "kept"}
    said = train_without_export(**flags, **renamed).err
    assert "neg = NEG" in said and "computed once" in said


def test_a_tagger_keeps_its_head_and_gives_the_likeliest_legal_tags(tmp_path):
    import itertools

    from transformers import AutoModelForTokenClassification

    tags = ["I-PER", "O", "B-PER", "B-LOC", "I-LOC"]
    source = random_checkpoints.save("roberta", tmp_path, "TokenClassification", tags)
    lines = (f"Anna B-PER\nBob I-PER\n{n} O\nOld B-LOC\nParis I-LOC\n\n" for n in range(30))
    (data := tmp_path / "tags.conll").write_text("".join(lines))
    flags = {"data": data, "train_steps": 1, "model_dir": tmp_path / "run"}
    assert "is kept" in zoo("train", **flags, hparams=f"pretrained={source},learning_rate=0").err

    words = ["The", "fox", "and", "the", "dog"]  # each is one piece after a space, but the first
    inputs = random_checkpoints.inputs_for(source, [" " + " ".join(words)])
    logits = AutoModelForTokenClassification.from_pretrained(source)(**inputs).logits[0, 1:-1]
    sizes = [
        random_checkpoints.inputs_for(source, [f" {w}"])["input_ids"].numel() - 2 for w in words
    ]
    logits = logits.detach().numpy()[np.cumsum(sizes) - sizes]

    def score(path):
        pairs = zip(("O", *path), path, strict=False)
        is_legal = all(tag[0] != "I" or before[2:] == tag[2:] for before, tag in pairs)
        return is_legal, sum(row[tags.index(tag)] for row, tag in zip(logits, path, strict=True))

    best = max(itertools.product(tags, repeat=len(words)), key=score)
    assert load(tmp_path / "run").predict([words])[0]["tags"] == list(best)


@pytest.mark.parametrize("pooling", ["cls_token", "max_tokens"])
def test_a_sentence_encoders_pooling_and_length_are_followed(pooling, tmp_path):
    from transformers import AutoModel

    source = random_checkpoints.save("mpnet", tmp_path)
    (source / "1_Pooling").mkdir()
    modes = {"pooling_mode_mean_tokens": False, f"pooling_mode_{pooling}": True}
    (source / "1_Pooling" / "config.json").write_text(json.dumps(modes))
    (source / "sentence_bert_config.json").write_text('{"max_seq_length": 160}')
    flags = {"data": labelled(tmp_path, "ab"), "train_steps": 1, "model_dir": tmp_path / "run"}
    zoo("train", **flags, model="bert", hparams=f"pretrained={source},{UNCHANGED}")
    inputs = random_checkpoints.inputs_for(source, ["the dog " * 79])
    assert inputs["input_ids"].shape == (1, 160)
    tokens = AutoModel.from_pretrained(source)(**inputs).last_hidden_state[0].detach().numpy()
    pooled = tokens[0] if pooling == "cls_token" else tokens.max(axis=0)
    (ours,) = load(tmp_path / "run").embed(["the dog " * 99])
    np.testing.assert_allclose(ours, pooled / np.linalg.norm(pooled), atol=1e-5)


def test_adapters_alone_learn_and_are_merged_into_the_export_and_a_warm_start(tmp_path):
    source, run = random_checkpoints.save("distilbert", tmp_path), tmp_path / "run"
    flags = {"model": "bert", "data": "sample:phrases"}
    hparams = f"pretrained={source},lora_rank=2,learning_rate=0.02"
    zoo("train", **flags, hparams=hparams, train_steps=20, save_every=10, model_dir=run)
    before, after = checkpoint(run, 10), checkpoint(run, 20)
    encoder = {name for name in after if name.startswith("bert/")}
    changed = {name for name in encoder if (before[name] != after[name]).any()}
    assert changed == {name for name in encoder if "lora" in name} and len(changed) == 16
    assert all("lora" in name for name in after if is_state(name) and "bert/" in name)

    later = {"warm_start_from": run, "train_steps": 1, "model_dir": tmp_path / "later"}
    train_without_export(**flags, **later, hparams="learning_rate=0")
    exported = tf.train.load_checkpoint(str(run / "export" / "1" / "variables" / "variables"))
    assert not any("lora" in name for name in exported.get_variable_to_shape_map())
    for layer in {name.rpartition("/")[0] for name in changed}:
        product = after[f"{layer}/lora_down"] @ after[f"{layer}/lora_up"]
        merged = after[f"{layer}/kernel"] + 2 * product
        np.testing.assert_allclose(exported.get_tensor(f"{layer}/kernel"), merged, atol=1e-6)
        started = checkpoint(tmp_path / "later", 1)[f"{layer}/kernel"]
        np.testing.assert_allclose(started, merged, atol=1e-6)


@pytest.mark.parametrize(
    "model, data", [("bert", "phrases"), ("tagger", "entities"), ("bert", None)]
)
def test_cached_vectors_score_as_the_whole_encoder_does(model, data, tmp_path):
    source, run = random_checkpoints.save("xlm-roberta", tmp_path), tmp_path / "run"
    flags = {"hparams": f"pretrained={source},tune_blocks=0", "model": model, "train_steps": 10}
    if data is None:
        flags |= {"text_column": "first", "pair_column": "second"}
        flags["hparams"] += ",pair_encoding=apart"
    data = (
        f"sample:{data}"
        if data
        else made_up.write_json_lines(tmp_path / "a.jsonl", made_up.pairs(99))
    )
    said = train_without_export(**flags, data=data, eval_data=data, model_dir=run)
    assert "computed once" in said.err
    cached = read_json(run, "metrics.json")["best"]["loss"]
    assert evaluate(run, data)["loss"] == pytest.approx(cached, rel=1e-4)


def test_a_checkpoint_of_another_kind_is_refused(tmp_path):
    flags = {"data": "sample:prose", "model_dir": tmp_path / "run"}
    roberta = f"pretrained={random_checkpoints.save('roberta', tmp_path)}"
    assert "needs one that reads text from left" in refusal(
        "train", **flags, model="lm", hparams=roberta
    )
    assert "cannot be pretrained further" in refusal("train", **flags, hparams=roberta)

import numpy as np
import pytest

import zoo as library
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ReaderOptions
from tests import made_up, random_checkpoints
from tests.commands import checkpoint, read_json, refusal, zoo

NAMES = {"context_column": "said", "reference_column": "good", "text_column": "reply"}


def dialogues():
    (chunk,) = open_sample("dialogues", ReaderOptions(), "test").chunks()
    rows = zip(*(column.to_pylist() for column in chunk.columns.values()), strict=True)
    return [dict(zip(("said", "good", "reply", "label"), row, strict=True)) for row in rows]


@pytest.mark.slow
def test_its_score_is_the_papers_two_terms_over_the_encoder_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    source, rows, run = random_checkpoints.save("bert", tmp_path), dialogues(), tmp_path / "run"
    data = made_up.write_json_lines(tmp_path / "a.jsonl", rows)
    hparams = f"pretrained={source},optimizer=adam,groups=[]"  # so the matrices move far
    flags = {"hparams": hparams, "train_steps": 30, "eval_every": 30}
    assert "--model=adem" in zoo("train", data=data, **NAMES, **flags, model_dir=run).err
    encoder = transformers.AutoModel.from_pretrained(source).requires_grad_(False)

    def vectors(column):
        inputs = random_checkpoints.inputs_for(source, [r[column].split("\n")[-1] for r in rows])
        sums = (encoder(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        return sums.numpy() / np.linalg.norm(sums, axis=1, keepdims=True)

    w, response, terms = checkpoint(run, 30), vectors("reply"), []
    for name, column in (("context", "said"), ("reference", "good")):
        *change, own = w[f"{name}/kernel"]
        terms.append(np.sum((vectors(column) @ (np.eye(16) + change) + own) * response, axis=1))
    labels = read_json(run, "config.json")["schema"]["target"]["fitted"]
    scaled = np.transpose(terms) / 0.2 @ w["logits/kernel"][:, 0] + w["logits/bias"][0]
    expected = scaled * labels["deviation"] + labels["mean"]
    said = [one["value"] for one in library.load(run).predict(rows)]
    assert np.std(said) > 2e-4
    np.testing.assert_allclose(said, expected, atol=2e-5)


@pytest.mark.slow
def test_l1_holds_the_matrices_at_the_identity(tmp_path):
    def distance(l1):
        flags = {"hparams_set": "tiny", "hparams": f"l1={l1},lr_decay=linear", "train_steps": 40}
        zoo("train", model="adem", **flags, model_dir=tmp_path / str(l1))
        return np.abs(checkpoint(tmp_path / str(l1), 40)["context/kernel"]).mean()

    assert distance(0.1) < distance(0) / 10


def test_each_text_needs_a_column_of_its_own(tmp_path):
    flags = {"data": made_up.write_json_lines(tmp_path / "a.jsonl", dialogues())}
    flags |= {"hparams_set": "tiny", "model_dir": tmp_path / "run"}
    assert "name it with --context_column" in refusal("train", model="adem", **flags)
    assert "both name 'good'" in refusal("train", **NAMES | {"text_column": "good"}, **flags)
    assert "cannot" in refusal("train", model="swem", **NAMES, **flags)

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from hooks import journal
from tests import random_checkpoints
from tests.commands import (
    assert_identical,
    checkpoint,
    copy_as_if_killed,
    evaluate,
    read_json,
    refusal,
    train_without_export,
    zoo,
)
from tests.zoo.run.test_choice import chosen
from zoo import load
from zoo.train_op.state import is_state

COLOURS = {"red": (200, 60, 60), "green": (60, 200, 60), "blue": (60, 60, 200)}
ON_TOP = {"dense1/kernel", "dense1/bias", "logits/kernel", "logits/bias"}
COMPUTES = "computed once"


@pytest.fixture
def photos(tmp_path):
    """Noisy colours, of many sizes. Every tenth is in the wrong folder."""
    random, names = np.random.default_rng(0), list(COLOURS)
    for number in range(90):
        size = [*random.integers(20, 90, 2), 3]
        pixels = random.normal(COLOURS[names[number % 3]], 30, size).clip(0, 255)
        path = tmp_path / "photos" / names[(number + (number % 10 == 0)) % 3] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    return tmp_path / "photos"


def changed(run, before, after):
    first, last = checkpoint(run, before), checkpoint(run, after)
    names = (name for name in last if not is_state(name) and name != "global_step")
    return {"/".join(name.split("/")[:2]) for name in names if (first[name] != last[name]).any()}


def test_offline_a_folder_of_photos_is_told_what_to_download(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    line = refusal("train", data=photos, model_dir=tmp_path / "run")
    assert "hf download facebook/dinov2-small" in line and "pretrained=FOLDER" in line


@pytest.mark.slow
def test_a_frozen_backbone_runs_once_and_its_run_needs_nothing_else(photos, tmp_path):
    source, run = random_checkpoints.save("dinov2", tmp_path), tmp_path / "run"
    flags = {"data": photos, "hparams": f"pretrained={source},learning_rate=0.02"}
    flags |= {"train_steps": 60, "eval_every": 30, "eval_fraction": 0.4}
    assert COMPUTES in zoo("train", **flags, model_dir=run).err
    assert COMPUTES not in train_without_export(**flags, seed=1, model_dir=tmp_path / "other").err
    assert changed(run, 30, 60) == ON_TOP
    assert evaluate(run, photos)["accuracy"] > 0.85
    assert all(mistake["image_png"] for mistake in read_json(run, "mistakes.json"))
    assert "data:image/png" in (run / "report.html").read_text()

    shutil.rmtree(source)
    broken = copy_as_if_killed(run, tmp_path / "broken", 60)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE_DIR", str(tmp_path / "empty"))
        assert COMPUTES in train_without_export(**flags, model_dir=broken).err
    assert_identical(checkpoint(broken, 60), checkpoint(run, 60))


@pytest.mark.slow
def test_cached_vectors_score_as_the_whole_network_does_for_any_head(photos, tmp_path):
    rows = [
        {"file": str(path), "colour": path.parent.name, "number": int(path.stem) / 7}
        for path in sorted(photos.rglob("*.png"))
    ]
    (table := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    source, run = random_checkpoints.save("resnet", tmp_path), tmp_path / "run"
    flags = {"data": table, "eval_data": table, "label_columns": "colour,number"}
    zoo("train", **flags, hparams=f"pretrained={source}", train_steps=20, model_dir=run)
    cached = read_json(run, "metrics.json")["best"]["loss"]
    assert evaluate(run, table)["loss"] == pytest.approx(cached, rel=1e-4)
    assert set(zoo("predict", model_dir=run, data=table).json_lines()[0]) >= {"colour", "number"}


@pytest.mark.slow
def test_only_the_last_blocks_are_tuned_and_a_warm_start_caches_its_own_vectors(photos, tmp_path):
    source, tuned = random_checkpoints.save("vit", tmp_path), tmp_path / "tuned"
    hparams = f"pretrained={source},tune_blocks=1,backbone_learning_rate=0.02"
    train_without_export(data=photos, hparams=hparams, train_steps=8, save_every=4, model_dir=tuned)
    assert read_json(tuned, "config.json")["hparams"]["augment"]
    expected = {"backbone/layer2", "backbone/norm", *ON_TOP}
    assert changed(tuned, 4, 8) == expected
    listed = {row["name"]: row["frozen"] for row in journal.read(tuned, journal.PARAMETERS)}
    assert [listed[f"backbone/layer{n}/attention/qkv/kernel"] for n in (1, 2)] == [True, False]

    flags = {"data": photos, "eval_data": photos, "train_steps": 3}
    train_without_export(**flags, hparams=f"pretrained={source}", model_dir=tmp_path / "plain")
    shutil.rmtree(source)
    run = tmp_path / "run"
    assert COMPUTES in train_without_export(**flags, warm_start_from=tuned, model_dir=run).err
    cached = read_json(run, "metrics.json")["best"]["loss"]
    assert evaluate(run, photos)["loss"] == pytest.approx(cached, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", random_checkpoints.FOR_PHOTOS)
def test_with_its_own_labels_the_export_answers_as_the_checkpoint_does(kind, photos, tmp_path):
    from transformers import AutoModelForImageClassification

    source = random_checkpoints.save(kind, tmp_path, "ImageClassification", list(COLOURS))
    hparams = f"pretrained={source},learning_rate=0,calibrate_probabilities=false"
    said = zoo("train", data=photos, hparams=hparams, train_steps=1, model_dir=tmp_path / "run")
    assert "Its head is kept" in said.err
    files = [path.read_bytes() for path in sorted(photos.rglob("*.png"))[::20]]
    images = [Image.open(io.BytesIO(file)) for file in files]
    inputs = random_checkpoints.processor_of(source)(images, return_tensors="pt")
    theirs = AutoModelForImageClassification.from_pretrained(source)(**inputs).logits.softmax(1)
    ours = [one["probabilities"] for one in load(tmp_path / "run").predict(files)]
    in_order = [[one[name] for name in COLOURS] for one in ours]
    np.testing.assert_allclose(in_order, theirs.detach(), atol=2e-3)  # a pixel may round otherwise


@pytest.mark.parametrize(
    "hparams, cause",
    [
        ("pretrained={bert}", "is a bert, which reads whole texts"),
        ("pretrained={resnet},augment=true", "augment needs tune_blocks"),
        ("pretrained={resnet},lora_rank=2,tune_blocks=0", "no block has an adapter"),
        ("pretrained=null,tune_blocks=1", "would freeze a network at random"),
        ("tune_blocks=-1", "tune_blocks must be 0 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(tmp_path, hparams, cause):
    for kind in ("bert", "resnet"):
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "config.json").write_text(json.dumps({"model_type": kind}))
    hparams = hparams.format(bert=tmp_path / "bert", resnet=tmp_path / "resnet")
    flags = {"model": "vision", "data": "sample:digits", "model_dir": tmp_path / "run"}
    assert cause in refusal("train", **flags, hparams=hparams)


def test_small_grey_images_get_the_small_network(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        Image.new("L", (28, 28)).save(tmp_path / name / "1.png")
    assert chosen(str(tmp_path)) == "mnist_cnn"
    Image.new("RGB", (28, 28)).save(tmp_path / "a" / "2.png")
    assert chosen(str(tmp_path)) == "vision"


def test_printed_hparams_leave_out_those_that_follow_the_checkpoint():
    printed = zoo("train", "--print_hparams", model="vision").out
    assert "# batch_size: follows" in printed and "# pretrained: follows" in printed

import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from sklearn.metrics import mutual_info_score

from tests.commands import checkpoint, evaluate, refusal, zoo
from zoo.layers.invariance import shared_information

pytestmark = pytest.mark.xdist_group("infogan")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """On loose colour images of an odd size, with a generator that cannot learn."""
    folder = tmp_path_factory.mktemp("infogan")
    (folder / "images").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(60, 7, 10, 3))):
        Image.fromarray(np.uint8(pixels > 128) * 255).save(folder / "images" / f"{number}.png")
    hparams = "categories=3,generator_learning_rate=1e-30,noise_size=1,hidden_size=2,filters=1"
    flags = {"model": "infogan", "hparams_set": "tiny", "hparams": hparams, "eval_every": 4}
    zoo("train", **flags, data=folder / "images", train_steps=12, model_dir=folder / "run")
    return folder / "run"


def test_each_side_has_its_own_update(run):
    before, after = checkpoint(run, 4), checkpoint(run, 12)
    for name, moves in (("generator/dense2/kernel", False), ("discriminator/dense/kernel", True)):
        assert np.allclose(before[name], after[name]) != moves
    assert after["train_op/updates"] == after["train_op/updates_1"] == after["global_step"] == 12


def test_the_report_has_a_grid_for_each_code_and_the_doctor_sees_a_collapse(run):
    assert (run / "report.html").read_text().count('alt="A grid of generated images"') == 3
    findings = map(json.loads, (run / "findings.jsonl").read_text().splitlines())
    assert "collapsed_generator" in [finding["kind"] for finding in findings]


def test_information_is_that_of_the_predictions(run):
    images = run.with_name("images")
    said = zoo("predict", model_dir=run, data=images).json_lines()
    each = np.array([list(one["probabilities"].values()) for one in said])
    expected = np.mean(np.sum(each * np.log(each / each.mean(0)), axis=1))
    assert evaluate(run, images)["information"] == pytest.approx(expected, abs=1e-5)


def test_the_information_between_views_is_scikit_learns():
    one, other = np.random.default_rng(0).integers(4, size=(2, 50))
    found = shared_information(tf.one_hot(one, 4), tf.one_hot(other, 4))
    assert float(found) == pytest.approx(
        mutual_info_score([*one, *other], [*other, *one]), abs=1e-5
    )


def test_drawing_follows_the_seed_and_overwrites_nothing(run, tmp_path):
    def drawn(name, count, **more):
        lines = zoo("predict", model_dir=run, count=count, output=tmp_path / name, **more)
        return [
            (one["label"], one["codes"], Image.open(one["file"]).size) for one in lines.json_lines()
        ]

    first = drawn("first", 4)
    assert [(label, size) for label, _, size in first] == [(label, (10, 7)) for label in "0120"]
    assert drawn("fewer", 2) == first[:2] != drawn("other", 2, seed=1)
    assert "has images already" in refusal(
        "predict", model_dir=run, count=1, output=tmp_path / "first"
    )
    assert "needs a folder" in refusal("predict", model_dir=run, count=1)

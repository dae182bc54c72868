"""The commands on public data, as it is published."""

import re
import shlex

import numpy as np
import pytest

from benchmarks import quality
from tests import commands
from tests.commands import assert_identical, checkpoint, evaluate, read_json, refusal, zoo


@pytest.fixture
def mnist(shared_data):
    return {"model": "mnist_cnn", "data": shared_data / "mnist"}


def train_with_onednn(**flags):
    """In a process of its own, as a user's convolutions run."""
    result = commands.finish(commands.start("train", **flags, eval_fraction=0.01))
    assert result.status == 0, result.err


@pytest.mark.slow
@pytest.mark.xdist_group("mnist")
def test_on_mnist_three_micro_batches_of_32_equal_one_batch_of_96(mnist, tmp_path):
    plain = "optimizer=momentum,learning_rate=0.01,dropout=0"
    for size, parts in ((32, 3), (96, 1)):
        hparams = f"{plain},batch_size={size},accumulate_steps={parts}"
        saves = {"train_steps": 20, "save_every": 2, "keep_checkpoints": 10}
        train_with_onednn(**mnist, **saves, hparams=hparams, model_dir=tmp_path / str(size))
    # They differ by 1e-8 until rounding tips a ReLU or a pool the other way, and then drift apart.
    for step, tolerance in ((2, 1e-5), (20, 1e-3)):
        accumulated, whole = checkpoint(tmp_path / "32", step), checkpoint(tmp_path / "96", step)
        assert np.abs(whole["logits/bias"]).max() > 5 * tolerance
        for name in whole:
            # A velocity holds gradients, which the learning rate has yet to scale.
            allowed = tolerance * (100 if "velocity" in name else 1)
            np.testing.assert_allclose(accumulated[name], whole[name], atol=allowed, err_msg=name)
    differences = accumulated["dense1/kernel"] - whole["dense1/kernel"]
    assert np.sqrt(np.mean(differences**2)) < 1e-5


@pytest.mark.slow
@pytest.mark.xdist_group("mnist")
def test_on_mnist_a_resumed_run_equals_an_unbroken_one_bit_for_bit(mnist, tmp_path):
    for steps, name in ((13, "resumed"), (30, "resumed"), (30, "unbroken")):
        train_with_onednn(**mnist, train_steps=steps, model_dir=tmp_path / name)
    assert_identical(checkpoint(tmp_path / "resumed", 30), checkpoint(tmp_path / "unbroken", 30))
    metrics = evaluate(tmp_path / "resumed", mnist["data"])
    assert metrics["examples"] == 10_000
    assert metrics["accuracy"] > 0.9


@pytest.mark.slow
def test_adults_test_file_is_usable_by_the_flag_that_the_error_suggests(shared_data, tmp_path):
    task = quality.tasks(shared_data, tmp_path)["adult"]
    zoo("train", *task.train, train_steps=200, model_dir=tmp_path / "run")
    flags = {"model_dir": tmp_path / "run", "data": shared_data / "adult" / "adult.test"}
    suggested = re.search(r"with (--label_map=.*)", refusal("evaluate", **flags))[1]
    (metrics,) = zoo("evaluate", "--json", *shlex.split(suggested), **flags).json_lines()
    assert metrics["examples"] == 16_281
    assert metrics["accuracy"] > 0.85


def test_penguins_trains_with_only_its_label_column(shared_data, tmp_path):
    data = shared_data / "penguins" / "penguins.csv"
    zoo("train", model="dnn_classifier", data=data, label_column="species", model_dir=tmp_path)
    assert read_json(tmp_path, "metrics.json")["best"]["accuracy"] > 0.9
    assert len(zoo("predict", model_dir=tmp_path, data=data).json_lines()) == 344


def test_sms_spam_reads_whole(shared_data, tmp_path):
    data = shared_data / "sms_spam" / "SMSSpamCollection"
    flags = {"model": "swem", "hparams_set": "tiny", "column_names": "label,text"}
    commands.train_without_export(**flags, data=data, train_steps=200, model_dir=tmp_path)
    best = read_json(tmp_path, "metrics.json")["best"]
    assert read_json(tmp_path, "config.json")["schema"]["examples"] + best["examples"] == 5574
    assert best["accuracy"] > 0.96

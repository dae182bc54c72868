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


@pytest.mark.xdist_group("mnist")
def test_on_mnist_three_micro_batches_of_32_equal_one_batch_of_96(mnist, tmp_path):
    plain = "optimizer=momentum,learning_rate=0.01,dropout=0"
    for size, parts in ((32, 3), (96, 1)):
        hparams = f"{plain},batch_size={size},accumulate_steps={parts}"
        train_with_onednn(**mnist, train_steps=20, hparams=hparams, model_dir=tmp_path / str(size))
    accumulated, whole = checkpoint(tmp_path / "32", 20), checkpoint(tmp_path / "96", 20)
    assert np.abs(whole["logits/bias"]).max() > 1e-3
    for name in whole:
        # Each ReLU that rounding tips the other way adds about 1e-5, and CPUs differ in how many
        # there are. A velocity holds gradients, which the learning rate has yet to scale.
        tolerance = 1e-2 if "velocity" in name else 1e-4
        np.testing.assert_allclose(accumulated[name], whole[name], atol=tolerance, err_msg=name)


@pytest.mark.xdist_group("mnist")
def test_on_mnist_a_resumed_run_equals_an_unbroken_one_bit_for_bit(mnist, tmp_path):
    for steps, name in ((13, "resumed"), (30, "resumed"), (30, "unbroken")):
        train_with_onednn(**mnist, train_steps=steps, model_dir=tmp_path / name)
    assert_identical(checkpoint(tmp_path / "resumed", 30), checkpoint(tmp_path / "unbroken", 30))
    metrics = evaluate(tmp_path / "resumed", mnist["data"])
    assert metrics["examples"] == 10_000
    assert metrics["accuracy"] > 0.9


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
    zoo("train", **flags, data=data, train_steps=200, model_dir=tmp_path)
    best = read_json(tmp_path, "metrics.json")["best"]
    assert read_json(tmp_path, "config.json")["schema"]["examples"] + best["examples"] == 5574
    assert best["accuracy"] > 0.96

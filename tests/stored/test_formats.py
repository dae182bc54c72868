"""Runs that earlier releases stored give the answers that they gave then. See make.py."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.commands import read_json, zoo
from tests.stored.make import STEPS, STOPPED_AT

ARCHIVES = sorted(Path(__file__).parent.glob("format*.tar.xz"))

# Processors round a loss differently, by a few parts in ten million. Resuming with the wrong
# examples moves it by 1.5e-5 or more, and with the wrong dropout masks by 4e-6 or more (but for
# the LSTM language model), so this must stay small.
LOSS_TOLERANCE = 3e-6


def stored_runs():
    for archive in ARCHIVES:
        with tarfile.open(archive) as members:
            answers = json.load(members.extractfile("answers.json"))
        for run in answers:
            name = f"{archive.name.removesuffix('.tar.xz')}-{run}"
            yield pytest.param((archive, run), id=name, marks=pytest.mark.xdist_group(name))


class StoredRun:
    def __init__(self, name):
        self.name = name
        self.answers = read_json("answers.json")[name]
        self.data = self.answers["data"]
        self.module = [flag for flag in self.answers["flags"] if flag.startswith("--user_module")]

    def loss(self, model_dir, *flags):
        return json.loads(self.ask("evaluate", model_dir, "--json", *flags).out)["loss"]

    def first_prediction(self, export):
        return self.ask("predict", export).json_lines()[0]

    def ask(self, command, model_dir, *flags):
        return zoo(command, *self.module, *flags, model_dir=model_dir, data=self.data)

    def train(self, model_dir, steps):
        flags = self.answers["flags"]
        return zoo("train", *flags, data=self.data, train_steps=steps, model_dir=model_dir)


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return [approximately(item) for item in value]
    return pytest.approx(value, rel=1e-5, abs=1e-5) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folders = {archive: tmp_path_factory.mktemp("stored") for archive in ARCHIVES}
    for archive, folder in folders.items():
        with tarfile.open(archive) as members:
            members.extractall(folder, filter="data")
    return folders


@pytest.fixture(params=list(stored_runs()))
def run(request, unpacked, monkeypatch):
    archive, name = request.param
    monkeypatch.chdir(unpacked[archive])
    return StoredRun(name)


def test_a_stored_run_evaluates_to_its_loss(run):
    assert run.loss(run.name) == pytest.approx(run.answers["loss"], abs=LOSS_TOLERANCE)


def test_a_stored_export_gives_its_prediction(run):
    assert run.first_prediction(f"{run.name}/export/1") == approximately(run.answers["first"])


def test_a_new_export_of_a_stored_run_gives_the_same_prediction(run, tmp_path):
    zoo("export", *run.module, model_dir=run.name, export_dir=tmp_path)
    assert run.first_prediction(tmp_path) == approximately(run.answers["first"])


def test_a_stored_run_gets_a_report(run, tmp_path):
    copy = shutil.copytree(run.name, tmp_path / "run")
    zoo("report", model_dir=copy)
    assert read_json(copy, "config.json")["model"] in (copy / "report.html").read_text()


def test_a_stored_run_goes_on_training(run, tmp_path):
    unfinished = Path(f"{run.name}-unfinished")
    if unfinished.exists():
        copy = shutil.copytree(unfinished, tmp_path / "run")
        assert f"from step {STOPPED_AT}" in run.train(copy, STEPS).err
        loss = run.loss(copy, "--checkpoint=latest")
        assert loss == pytest.approx(run.answers["last_loss"], abs=LOSS_TOLERANCE)
    else:
        copy = shutil.copytree(run.name, tmp_path / "run")
        assert f"from step {STEPS}" in run.train(copy, STEPS + 1).err


def test_every_format_up_to_todays_has_an_archive(tmp_path):
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "data": "sample:wine"}
    zoo("train", **flags, train_steps=1, model_dir=tmp_path)
    todays = read_json(tmp_path, "config.json")["format_version"]
    stored = {archive.name.split(".")[0].split("-")[0] for archive in ARCHIVES}
    assert stored == {f"format{version}" for version in range(1, todays + 1)}

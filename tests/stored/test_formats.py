"""Runs that earlier releases stored give the answers that they gave then. See make.py."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.commands import approximately, checkpoint, read_json, zoo
from tests.stored.make import COMMANDS, STEPS, STOPPED_AT, main_figure
from zoo.storage.folder import FORMAT_VERSION
from zoo.train_op.state import is_state

pytestmark = pytest.mark.assessed

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("format*.tar.xz"))


def format_of(archive):
    return int(re.match(r"format(\d+)", archive.name)[1])


def stored_runs(archives, *marks):
    for archive in archives:
        with tarfile.open(archive) as members:
            answers = json.load(members.extractfile("answers.json"))
        for run in answers:
            name = f"{archive.name.removesuffix('.tar.xz')}-{run}"
            yield pytest.param(
                (archive, run), id=name, marks=[pytest.mark.xdist_group(name), *marks]
            )


# Later formats only add to format 2, so training and exporting them is what the other tests do.
# An agent's checkpoint also holds its experience.
_FIRST, *_SLOW = (HERE / f"format{one}.tar.xz" for one in ("1", "1-every-model", "8-agents"))
older_formats = pytest.mark.parametrize(
    "run", [*stored_runs([_FIRST]), *stored_runs(_SLOW, pytest.mark.slow)], indirect=True
)


class StoredRun:
    def __init__(self, name):
        self.name = name
        self.answers = read_json("answers.json")[name]
        self.data = self.answers["data"]
        self.module = [flag for flag in self.answers["flags"] if flag.startswith("--user_module")]

    def loss(self, model_dir):
        return main_figure(json.loads(self.ask("evaluate", model_dir, "--json").out))

    def first_prediction(self, export):
        return self.ask("predict", export).json_lines()[0]

    def ask(self, command, model_dir, *flags):
        return zoo(command, *self.module, *flags, model_dir=model_dir, data=self.data)

    def train(self, model_dir, steps):
        flags = self.answers["flags"]
        return zoo("train", *flags, data=self.data, train_steps=steps, model_dir=model_dir)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folders = {archive: tmp_path_factory.mktemp("stored") for archive in ARCHIVES}
    for archive, folder in folders.items():
        with tarfile.open(archive) as members:
            members.extractall(folder, filter="data")
    return folders


@pytest.fixture(params=list(stored_runs(ARCHIVES)))
def run(request, unpacked, monkeypatch):
    archive, name = request.param
    monkeypatch.chdir(unpacked[archive])
    return StoredRun(name)


def weights(model_dir, step):
    saved = checkpoint(model_dir, step)
    names = sorted(name for name in saved if not is_state(name) and name != "global_step")
    return np.concatenate([saved[name].ravel() for name in names])


def test_a_stored_run_and_its_export_give_their_answers(run):
    assert run.loss(run.name) == pytest.approx(run.answers["loss"], rel=1e-5)
    assert run.first_prediction(f"{run.name}/export/1") == approximately(run.answers["first"])


@older_formats
def test_a_new_export_of_a_stored_run_gives_the_same_prediction(run, tmp_path):
    zoo("export", *run.module, model_dir=run.name, export_dir=tmp_path)
    assert run.first_prediction(tmp_path) == approximately(run.answers["first"])


@older_formats
def test_a_stored_run_goes_on_as_it_would_have_and_gets_a_report(run, tmp_path):
    unfinished = Path(f"{run.name}-unfinished")
    if unfinished.exists():
        copy = shutil.copytree(unfinished, tmp_path / "run")
        assert f"from step {STOPPED_AT}" in run.train(copy, STEPS).err
        expected = weights(run.name, STEPS)
        moved = np.linalg.norm(expected - weights(run.name, STOPPED_AT))
        # Processors round differently, but other examples or dropout masks change far more.
        assert np.linalg.norm(weights(copy, STEPS) - expected) < 0.01 * moved
    else:
        copy = shutil.copytree(run.name, tmp_path / "run")
        assert f"from step {STEPS}" in run.train(copy, STEPS + 1).err
    assert read_json(copy, "config.json")["model"] in (copy / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("run", [*stored_runs([HERE / "format7-search.tar.xz"])], indirect=True)
def test_a_stored_study_goes_on_and_other_planned_runs_stay_finished(run, tmp_path):
    copy = shutil.copytree(run.name, tmp_path / "run")
    if COMMANDS[run.name] == "search":
        flags = {"data": run.data, "train_steps": STEPS, "trials": 3, "model_dir": copy}
        assert zoo("search", *run.answers["flags"], **flags).err.count("Trial ") == 1
    else:
        assert "has already" in run.train(copy, STEPS).err


def test_every_format_up_to_todays_has_an_archive():
    assert set(map(format_of, ARCHIVES)) == set(range(1, FORMAT_VERSION + 1))

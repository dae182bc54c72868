import contextlib
import json
import shlex
import signal
import subprocess
import sys

import optuna
import psutil
import pytest
import yaml

from input_fns.sources.tables.source import TableSource
from tests import commands, made_up
from tests.commands import ROOT, assert_identical, checkpoint, read_json, refusal, zoo
from tests.launch.stand_ins import wait_until
from zoo.run import time_limit
from zoo.run.request import TimeLimit
from zoo.studies import local_workers

STEPS = 40
SMALL = {"model": "dnn_classifier", "hparams_set": "tiny", "train_steps": STEPS, "eval_every": 8}

together = pytest.mark.xdist_group("search")


def flags_in(folder, space=None):
    data = made_up.write_rows(folder / "rows.csv", made_up.table(300))
    if space:
        (folder / "space.yaml").write_text(space)
    return {
        **SMALL,
        "processes": 1,
        "data": data,
        "model_dir": folder / "run",
        "space": space and folder / "space.yaml",
    }


def trials_of(run):
    return read_json(run, "search.json")["trials"]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """The defaults learn too slowly for so few steps."""
    flags = flags_in(tmp_path_factory.mktemp("search")) | {"hparams": "ema_decay=0,dropout=0.1"}
    passes = []
    with pytest.MonkeyPatch.context() as patch:
        for name in ("survey", "read"):
            original = getattr(TableSource, name)

            def counted(*arguments, name=name, original=original, **options):
                passes.append(name)
                return original(*arguments, **options)

            patch.setattr(TableSource, name, counted)
        patch.setenv("ZOO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        return flags, zoo("search", **flags, trials=8), passes


@together
def test_the_first_trial_is_the_defaults_and_the_best_beats_it(searched, tmp_path):
    flags, result, _ = searched
    first, *others = trials = trials_of(flags["model_dir"])
    commands.train_without_export(**flags | {"model_dir": tmp_path, "processes": None})
    assert first["score"] == read_json(tmp_path, "metrics.json")["best"]["loss"]
    best = read_json(flags["model_dir"], "metrics.json")["best"]["loss"]
    assert (
        best == min(one["score"] for one in trials if one["state"] == "complete") < first["score"]
    )
    assert len(trials) == 8 and not any("dropout" in one["hparams"] for one in others)
    assert "flatters" in result.out


@together
def test_poor_trials_stop_early_and_only_the_best_is_exported_or_kept(searched):
    flags, _, passes = searched
    pruned = [one for one in trials_of(flags["model_dir"]) if one["state"] == "pruned"]
    assert pruned and all(one["curve"][-1][0] < 10 for one in pruned)
    assert len(list(flags["model_dir"].rglob("saved_model.pb"))) == 1
    assert not list((flags["model_dir"] / "study").rglob("model.ckpt*"))
    assert passes == ["survey", "read"]


@together
def test_the_printed_command_repeats_the_best_trial_bit_for_bit(searched, tmp_path):
    flags, result, _ = searched
    words = shlex.split(result.out.rpartition("Repeat:")[2])
    assert words[1:3] == ["-m", "zoo.train"]
    zoo("train", *words[3:], model_dir=tmp_path)
    assert_identical(checkpoint(tmp_path, STEPS), checkpoint(flags["model_dir"], STEPS))


@together
def test_the_report_shows_the_trials_and_what_mattered(searched):
    run = searched[0]["model_dir"]
    page, importance = (
        (run / "report.html").read_text(),
        read_json(run, "search.json")["importance"],
    )
    assert sum(importance.values()) == pytest.approx(1) and "learning_rate" in importance
    assert "Which hparams mattered" in page and "from 8 trials" in page


@together
@pytest.mark.assessed
def test_the_same_command_takes_no_more_trials_and_another_is_refused(searched):
    flags, result, _ = searched
    again = zoo("search", **flags, trials=8)
    assert again.out == result.out and "Trial" not in again.err
    assert "another study: --seed is 0 there" in refusal("search", **flags, seed=1)
    assert "--train_steps is 40 there" in refusal("search", **flags | {"train_steps": 50})


def test_more_trials_replace_the_run_and_a_failing_one_ends_nothing(tmp_path):
    flags = flags_in(tmp_path, "learning_rate: [0.03]\nbatch_size: [1, 64]\nbatch_norm: [true]")
    run = flags["model_dir"]
    zoo("search", **flags, trials=1)
    assert "batch_size above 1" in zoo("search", **flags, trials=6).err
    assert {one["state"] for one in trials_of(run)} >= {"complete", "failed"}
    assert yaml.safe_load((run / "hparams.yaml").read_text())["learning_rate"] == 0.03
    assert read_json(run, "study/replaced/1/config.json")["hparams"]["learning_rate"] == 2e-3
    scores = [
        commands.evaluate(one, flags["data"])["loss"] for one in (run, run / "study/replaced/1")
    ]
    assert scores[0] < scores[1]


def test_a_trial_that_diverges_fails_alone_and_only_failures_are_an_error(tmp_path):
    flags = flags_in(tmp_path, "learning_rate: [1e30]") | {"hparams": "optimizer=sgd,clip=none"}
    zoo("search", **flags, trials=2)
    first, second = trials_of(flags["model_dir"])
    assert (first["state"], second["state"]) == ("complete", "failed")
    assert "not finite" in second["cause"]
    flags |= {"hparams": f"{flags['hparams']},learning_rate=1e30", "space": None}
    line = refusal("search", **flags | {"model_dir": tmp_path / "other"}, trials=1)
    assert "every trial failed" in line and "not finite" in line


def test_several_models_start_from_their_defaults_in_a_database(tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    flags = flags_in(tmp_path) | {"model": "dnn_classifier,tabular", "hparams": "members=3"}
    zoo("search", **flags, trials=3, storage=url)
    trials = trials_of(flags["model_dir"])
    assert [(one["model"], one["is_default"]) for one in trials[:2]] == [
        ("dnn_classifier", True),
        ("tabular", True),
    ]
    study = optuna.load_study(study_name=None, storage=url)
    assert study.best_value == read_json(flags["model_dir"], "metrics.json")["best"]["loss"]
    assert "study.db" not in (flags["model_dir"] / "config.json").read_text()

    # On a machine that shares only the database, the best trial has to be trained again.
    other = tmp_path / "elsewhere" / "run"
    assert "Trial" not in zoo("search", **flags | {"model_dir": other}, trials=3, storage=url).err
    assert_identical(checkpoint(other, STEPS), checkpoint(flags["model_dir"], STEPS))


def test_with_folds_the_score_is_their_mean_and_the_run_has_all_the_rows(tmp_path):
    flags = flags_in(tmp_path, "learning_rate: [0.03]")
    zoo("search", **flags, trials=2, folds=2)
    run = flags["model_dir"]
    assert read_json(run, "search.json")["best"] == 1
    assert trials_of(run)[1]["score"] == read_json(run, "folds.json")["loss"]["mean"]
    assert read_json(run, "config.json")["schema"]["examples"] == 300


def test_a_time_limit_shortens_the_first_trial_and_ends_the_study(tmp_path, monkeypatch):
    flags = flags_in(tmp_path) | {"train_steps": 1000, "eval_every": None}
    run = flags["model_dir"]
    monkeypatch.setattr(time_limit, "rehearse", lambda *_: time_limit.Speed(1.0, 100.0, 1.0))
    began = run / "study" / "trials" / "1"
    monkeypatch.setattr(TimeLimit, "used", lambda _: 2390.0 * began.exists())
    result = zoo("search", **flags, time_limit=2391)
    assert [one["state"] for one in trials_of(run)] == ["complete", "unfinished"]
    zoo(
        "train", *shlex.split(result.out.rpartition("Repeat:")[2])[3:], model_dir=tmp_path / "again"
    )
    steps = read_json(run, "config.json")["plan"]["train_steps"]
    assert steps == 20
    assert_identical(checkpoint(tmp_path / "again", steps), checkpoint(run, steps))


def test_what_cannot_be_searched_is_refused_before_any_trial(tmp_path):
    flags = flags_in(tmp_path, "dropout: [0.1, 0.2]")
    assert "in both --hparams and" in refusal("search", **flags, hparams="dropout=0")
    assert "--storage cannot be used" in refusal("search", **flags, storage="study.db")
    assert "--storage cannot be used" in refusal(
        "search", **flags, storage=f"sqlite:///{tmp_path}/no/a"
    )
    assert "is no file" in refusal("search", **flags | {"space": tmp_path / "none.yaml"})
    assert "unknown model" in refusal("search", **flags | {"model": "swem,tabula"})
    (tmp_path / "hparams.yaml").write_text("dropout: 0")
    assert "no search made" in refusal("search", **flags | {"model_dir": tmp_path})


def test_ctrl_c_during_the_evaluation_that_prunes_a_trial_stops_the_search(tmp_path, monkeypatch):
    def interrupted(self):
        if self.number == 1:
            signal.raise_signal(signal.SIGINT)
        return True

    monkeypatch.setattr(optuna.Trial, "should_prune", interrupted)
    result = commands.attempt("search", **flags_in(tmp_path), trials=3)
    assert result.status == 130 and result.err.endswith("the same command goes on from there.\n")


def test_only_brief_trials_that_leave_a_core_idle_get_more_processes(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    trials = [(3, 3.3, 60), (3, 5.5, 60), (30, 33, 600), (3, 3.3, 9)]
    assert [local_workers.useful_count(*one) for one in trials] == [2, 1, 1, 1]


def journal_of(run):
    journal = run / "study" / "journal.log"
    return map(json.loads, journal.read_text().splitlines()[:-1] if journal.exists() else ())


def finished(run):
    return sum(one.get("state") in (1, 2) for one in journal_of(run))


def owners(run):
    noted = (one.get("user_attr", {}).get("owner") for one in journal_of(run))
    return {one["pid"] for one in noted if one}


@pytest.mark.slow
def test_a_killed_study_goes_on_and_ends_as_an_unbroken_one(tmp_path):
    flags = flags_in(tmp_path) | {"train_steps": 400, "eval_every": 40, "trials": 4}
    run = flags["model_dir"]
    with commands.start("search", **flags) as process:
        wait_until(lambda: finished(run) >= 2 and list(run.glob("study/trials/2/*.index")), 120)
        process.kill()
    again = commands.finish(commands.start("search", **flags))
    assert again.status == 0 and "Trial 0" not in again.err and "Trial 1" not in again.err
    whole = commands.finish(commands.start("search", **flags | {"model_dir": tmp_path / "whole"}))
    assert whole.status == 0
    ours, unbroken = (
        [(one["state"], one["hparams"], one["score"]) for one in trials_of(folder)]
        for folder in (run, tmp_path / "whole")
    )
    assert ours == unbroken
    assert_identical(checkpoint(run, 400), checkpoint(tmp_path / "whole", 400))


@pytest.mark.slow
def test_the_processes_of_a_launcher_share_one_study(tmp_path):
    flags = flags_in(tmp_path) | {"trials": 10}
    launcher = [sys.executable, ROOT / "launch" / "local_cluster.py", "--search", "--workers=1"]
    command = [*launcher, f"--log-dir={tmp_path}/logs", "--", *commands.arguments(flags)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=600)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert len(owners(flags["model_dir"])) == 2
    trials = trials_of(flags["model_dir"])
    assert len({json.dumps(one["hparams"]) for one in trials}) == 10
    best = min(one["score"] for one in trials if one["state"] == "complete")
    assert read_json(flags["model_dir"], "metrics.json")["best"]["loss"] == best


@pytest.mark.slow
def test_a_searchs_own_workers_take_trials_and_do_not_outlive_it(tmp_path):
    flags = flags_in(tmp_path) | {"trials": 1000, "processes": 2}
    with commands.start("search", **flags) as process:
        wait_until(lambda: len(owners(flags["model_dir"])) == 2, 120)
        (worker,) = psutil.Process(process.pid).children()
        assert owners(flags["model_dir"]) == {process.pid, worker.pid}
        process.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_until(lambda: worker.status() == psutil.STATUS_ZOMBIE, 60)

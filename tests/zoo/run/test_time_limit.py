"""`--time_limit`, with a made-up speed or clock. benchmarks/search.py has the real times."""

import json

import pytest

from tests import made_up
from tests.commands import assert_identical, checkpoint, copy_as_if_killed, read_json, refusal, zoo
from zoo.run import time_limit
from zoo.run.request import TimeLimit
from zoo.run.time_limit import Speed

SMALL = {"model": "dnn_classifier", "hparams_set": "tiny"}


@pytest.fixture
def table(tmp_path):
    return made_up.write_rows(tmp_path / "rows.csv", made_up.table(200))


@pytest.fixture
def slow_steps(monkeypatch):
    """A step seems to take 100 seconds, so the time that really passes changes little."""
    monkeypatch.setattr(time_limit, "rehearse", lambda *_: Speed(1.0, 100.0, 1.0))


def learning_rates(run):
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return {one["step"]: one["learning_rate"] for one in records if one["kind"] == "train"}


def test_the_schedule_finishes_within_the_limit_and_resumes_exactly(table, tmp_path, slow_steps):
    schedule = "learning_rate=0.1,lr_decay=linear,warmup_steps=100,decay_steps=900"
    flags = {**SMALL, "data": table, "hparams": schedule, "train_steps": 1000, "summary_every": 1}
    run = tmp_path / "run"
    assert "from 1,000 steps to 50" in zoo("train", **flags, time_limit=5830, model_dir=run).err
    rates = learning_rates(run)
    assert max(rates) == 50 and rates[5] == pytest.approx(0.1)
    assert rates[50] == pytest.approx(0.1 / 45, rel=1e-4)

    killed = copy_as_if_killed(run, tmp_path / "killed", 50)
    assert "from step 48" in zoo("train", **flags, time_limit=1e6, model_dir=killed).err
    assert_identical(checkpoint(killed, 50), checkpoint(run, 50))
    other = flags | {"hparams": schedule.replace("900", "45")}
    assert "decay_steps is 900 there" in refusal("train", **other, time_limit=1e6, model_dir=run)


def test_a_decay_that_follows_the_data_shrinks_too(tmp_path, slow_steps):
    flags = {"model": "mnist_cnn", "hparams_set": "tiny", "data": "sample:digits"}
    zoo("train", **flags, train_steps=3000, time_limit=2400, model_dir=tmp_path)
    steps = read_json(tmp_path, "config.json")["plan"]["train_steps"]
    assert steps == 20
    assert learning_rates(tmp_path)[steps] == pytest.approx(2e-3 * 0.1 ** (19 / 20), rel=1e-4)


def test_the_rehearsal_leaves_no_trace_in_a_run_that_fits(table, tmp_path):
    flags = {**SMALL, "data": table, "train_steps": 30}
    assert "shrink" not in zoo("train", **flags, time_limit=1e6, model_dir=tmp_path / "a").err
    zoo("train", **flags, model_dir=tmp_path / "b")
    assert_identical(checkpoint(tmp_path / "a", 30), checkpoint(tmp_path / "b", 30))


def test_a_run_that_falls_behind_stops_and_exports_and_can_go_on(table, tmp_path, monkeypatch):
    run = tmp_path / "run"
    flags = {**SMALL, "data": table, "train_steps": 30, "eval_every": 10, "time_limit": 1e6}
    with monkeypatch.context() as patch:
        patch.setattr(TimeLimit, "used", lambda _: 1e6 * (run / "metrics.json").exists())
        assert "ended training at step 11 of 30" in zoo("train", **flags, model_dir=run).err
    assert (run / "export" / "1").is_dir() and (run / "report.html").exists()
    assert "from step 11" in zoo("train", **flags, model_dir=run).err


def test_with_folds_all_the_models_shrink_alike_and_share_the_time(table, tmp_path, slow_steps):
    flags = {**SMALL, "data": table, "train_steps": 1000, "folds": 2, "time_limit": 7100}
    assert zoo("train", **flags, model_dir=tmp_path / "run").err.count(": 20 steps, on") >= 2
    assert read_json(tmp_path, "run", "config.json")["hparams"]["total_steps"] == 20


def test_a_limit_that_leaves_no_time_warns_and_one_of_zero_is_refused(table, tmp_path):
    result = zoo("train", **SMALL, data=table, time_limit=0.01, model_dir=tmp_path / "run")
    assert "leaves no time to train" in result.err and "Export:" in result.out
    assert "above 0" in refusal("train", **SMALL, data=table, time_limit=0)

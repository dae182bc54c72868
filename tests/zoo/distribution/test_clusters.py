"""Real processes on loopback. Each is slow to start, so each test checks much."""

import signal
from pathlib import Path

import numpy as np
import pytest

from benchmarks.loopback import Loopback
from tests.commands import checkpoint, read_json, train_without_export, zoo
from zoo.distribution import network
from zoo.distribution.cluster import Member


def assert_close(one, other):
    assert one.keys() == other.keys()
    assert any(name.startswith("train_op/average/") for name in one)
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=1e-5, err_msg=name)


@pytest.mark.both_versions
@pytest.mark.slow
def test_replicas_with_unequal_slices_equal_one_device(tmp_path):
    """lm has sparse gradients, a loss weighted by tokens, and a state that each replica carries."""
    flags = {"model": "lm", "hparams_set": "tiny", "data": "sample:prose", "train_steps": 20}
    flags["hparams"] = "dropout=0,optimizer=momentum,learning_rate=0.1,ema_decay=0.9,batch_size=7"
    train_without_export(**flags, model_dir=tmp_path / "one")
    zoo("train", **flags, model_dir=tmp_path / "two", cpu_replicas=2)
    one, two = (checkpoint(tmp_path / name, 20) for name in ("one", "two"))
    assert_close(one, two)


@pytest.mark.slow
def test_workers_stop_together_on_a_signal_and_resume_as_unbroken_replicas_would_go_on(tmp_path):
    run = tmp_path / "run"
    # Its sparse gradients change size from step to step, and a warm start replaces initializers.
    flags = {"model": "swem", "hparams_set": "tiny", "data": "sample:phrases", "eval_every": 1000}
    train_without_export(**flags, train_steps=1, model_dir=tmp_path / "donor")
    flags |= {"warm_start_from": tmp_path / "donor", "hparams": "ema_decay=0.9"}
    job_flags = {**flags, "model_dir": run, "train_steps": 10_000, "save_every": 2}
    with Loopback(["master-0", "worker-0"], job_flags, tmp_path / "logs") as job:
        job.start()
        job.wait_until((run / "checkpoint").exists)
        job.processes["worker-0"].send_signal(signal.SIGTERM)
        assert job.finish() == {"master-0": 143, "worker-0": 143}, job.logs()
        stopped = max(int(path.stem.rpartition("-")[2]) for path in run.glob("*.index"))
        assert f"Stopped with the chief at step {stopped}." in job.log("worker-0")

        steps = job.flags["train_steps"] = stopped + 3
        job.start("master-0")
        job.start("worker-0", ZOO_CACHE_DIR=str(tmp_path / "its own cache"))
        assert job.finish() == {"master-0": 0, "worker-0": 0}, job.logs()
        assert "Export:" in job.log("master-0")
        assert "Export:" not in job.log("worker-0")
    assert read_json(run, "workers.json")["steps"] == {"master-0": steps, "worker-0": steps}
    train_without_export(
        **flags, train_steps=steps, model_dir=tmp_path / "unbroken", cpu_replicas=2
    )
    assert_close(checkpoint(run, steps), checkpoint(tmp_path / "unbroken", steps))


@pytest.mark.slow
def test_a_killed_evaluator_and_then_a_killed_chief_are_named(tmp_path):
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "data": "sample:wine"}
    flags |= {"model_dir": tmp_path / "run", "train_steps": 10**6}
    with Loopback(["chief-0", "worker-0", "evaluator-0"], flags, tmp_path / "logs") as job:
        job.start()
        job.wait_until(lambda: "Using" in job.log("evaluator-0"))
        job.processes["evaluator-0"].kill()
        job.wait_until(lambda: "warning: lost evaluator-0; the job goes on" in job.log("chief-0"))
        job.processes["chief-0"].kill()
        assert job.finish()["worker-0"] == 1
        assert job.log("worker-0").splitlines()[-1].startswith("error: lost chief-0 (127.0.0.1:")


@pytest.mark.parametrize(
    ("is_listening", "patience"), [(False, 1), (None, 8), (True, 60)], ids=["shut", "far", "open"]
)
def test_a_silent_task_is_gone_the_sooner_the_less_its_port_answers(
    is_listening, patience, monkeypatch
):
    monkeypatch.setattr(network, "is_listening", lambda _: is_listening)
    member = Member("worker-0", "127.0.0.1:1")
    assert not network.is_gone(member, patience - 0.1)
    assert network.is_gone(member, patience + 0.1)


@pytest.mark.slow
def test_an_asynchronous_job_outlives_a_killed_worker_stops_early_and_exports(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("STAGE", str(tmp_path))
    run = tmp_path / "run"
    flags = {
        "user_module": Path(__file__).with_name("scripted_model.py"),
        "model": "scripted",
        "data": __file__,
        "hparams": "batch_size=4,learning_rate=0.05",
        "model_dir": run,
        "train_steps": 10_000,
        "eval_every": 20,
        "keep_checkpoints": 1,
        "patience": 2,
    }
    names = ["chief-0", "worker-0", "ps-0", "evaluator-0"]
    with Loopback(names, flags, tmp_path / "logs") as job:
        job.start()
        job.wait_until(job.processes["worker-0"].poll)
        assert job.processes["worker-0"].returncode == -signal.SIGKILL, job.logs()
        job.start("worker-0")
        job.wait_until(lambda: (tmp_path / "second").exists() and "joined" in job.log(names[3]))
        (tmp_path / "go on").touch()
        assert job.finish() == dict.fromkeys(names, 0), job.logs()
        assert "Stopped early" in job.log("chief-0")

    logs = {n: (tmp_path / n).read_text().splitlines() for n in ("chief", "first", "second")}
    seen = " ".join(batch for log in logs.values() for batch in log).split()
    assert len(seen) == len(set(seen))
    work = read_json(run, "workers.json")
    # A worker that waits at the limit, or is in mid-step, has not yet logged its last batch.
    assert work["steps"]["worker-0"] == pytest.approx(3 + len(logs["second"]), abs=1)
    assert work["steps"]["chief-0"] == len(logs["chief"])
    assert work["evaluations"] == {"evaluator-0": 3}
    metrics = read_json(run, "metrics.json")
    assert [one["step"] // 20 for one in metrics["evaluations"]] == [1, 2, 3]
    best = metrics["best"]["step"]
    assert checkpoint(run / "best", best)["global_step"] == best
    assert (run / "export" / "1" / "saved_model.pb").exists()

import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests import made_up
from tests.commands import assert_identical, checkpoint, evaluate, read_json, refusal, zoo
from tests.damage import flip
from zoo.storage.checkpoints import Checkpoints


def steps_in(folder):
    return Checkpoints(str(folder)).steps()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def contrary(tmp_path):
    """Validation data with the labels swapped, on which training only ever does harm."""
    return made_up.write_rows(tmp_path / "contrary.csv", made_up.table(200, 1, ("high", "low")))


def test_the_same_seed_gives_the_same_result_and_another_seed_does_not(flags, tmp_path):
    for name, seed in (("a", 7), ("b", 7), ("c", 8)):
        zoo("train", **{**flags, "model_dir": tmp_path / name}, seed=seed)
    a, b, c = (checkpoint(tmp_path / name, 20) for name in "abc")
    assert_identical(a, b)
    assert not np.array_equal(a["logits/kernel"], c["logits/kernel"])


def test_it_evaluates_every_n_steps_and_keeps_few_checkpoints(flags):
    zoo("train", **flags, eval_every=8, save_every=3, keep_checkpoints=2)
    evaluations = read_json(flags["model_dir"], "metrics.json")["evaluations"]
    assert [evaluation["step"] for evaluation in evaluations] == [8, 16, 20]
    assert steps_in(flags["model_dir"]) == [18, 20]
    assert len(steps_in(flags["model_dir"] / "best")) == 1


def test_steps_and_epochs_count_optimizer_steps(flags):
    hparams = "batch_size=30,accumulate_steps=3"
    zoo("train", **{**flags, "train_steps": None}, epochs=2, hparams=hparams)
    examples = read_json(flags["model_dir"], "config.json")["schema"]["examples"]
    assert steps_in(flags["model_dir"]) == [np.ceil(2 * examples / 90)]


def test_the_best_survives_a_restart_and_is_what_the_commands_use(flags, contrary):
    flags |= {"eval_data": contrary, "eval_every": 10, "best_metric": "loss", "keep_checkpoints": 1}
    zoo("train", **flags)
    zoo("train", **{**flags, "train_steps": 40})
    run = flags["model_dir"]
    history = read_json(run, "metrics.json")
    losses = [evaluation["loss"] for evaluation in history["evaluations"]]
    assert losses == sorted(losses)
    assert history["best"]["step"] == 10
    assert steps_in(run) == [40]
    assert evaluate(run, contrary)["loss"] == pytest.approx(losses[0])
    assert evaluate(run, contrary, checkpoint="latest")["loss"] == pytest.approx(losses[-1])
    assert evaluate(run, contrary, weights="raw")["loss"] != pytest.approx(losses[0])
    assert [path.name for path in (run / "export").iterdir()] == ["1"]
    assert read_json(run, "export/1/assets.extra/zoo.json")["step"] == 10


def test_the_best_can_be_chosen_by_one_class(flags):
    zoo("train", **flags, eval_every=5, best_metric="recall:high")
    history = read_json(flags["model_dir"], "metrics.json")
    most = max(evaluation["recall:high"] for evaluation in history["evaluations"])
    assert history["best"]["per_class"]["high"]["recall"] == most


def test_patience_counts_evaluations_across_restarts(flags, contrary):
    flags |= {"eval_data": contrary, "eval_every": 10, "best_metric": "loss", "patience": 3}
    zoo("train", **flags)
    for _ in range(2):
        assert "Stopped early at step 40" in zoo("train", **{**flags, "train_steps": 1000}).err
    assert steps_in(flags["model_dir"])[-1] == 40


def test_a_finished_run_says_so_and_changes_no_checkpoint(flags):
    zoo("train", **flags)
    before = contents(flags["model_dir"])
    again = zoo("train", **flags)
    assert "has already reached step 20" in again.err
    assert "Export:" in again.out
    after = contents(flags["model_dir"])
    assert {path.name for path in after if after[path] != before.get(path)} <= {"report.html"}


def test_a_schedule_keeps_the_length_that_the_run_started_with(flags):
    flags |= {"hparams": "lr_decay=linear"}
    zoo("train", **flags)
    assert "later steps learn nothing" in zoo("train", **{**flags, "train_steps": 30}).err
    at_20, at_30 = (checkpoint(flags["model_dir"], step) for step in (20, 30))
    np.testing.assert_array_equal(at_20["logits/kernel"], at_30["logits/kernel"])


@pytest.mark.parametrize(
    "suffix, damage",
    [
        ("data-*", flip),
        ("data-*", lambda path: path.write_bytes(path.read_bytes()[:100])),
        ("data-*", lambda path: path.unlink()),
        ("index", lambda path: path.write_bytes(b"")),
    ],
)
def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(flags, suffix, damage):
    zoo("train", **flags, eval_every=10)
    run = flags["model_dir"]
    whole, history = checkpoint(run, 20), read_json(run, "metrics.json")
    damage(next(run.glob(f"model.ckpt-20.{suffix}")))
    again = zoo("train", **flags)
    assert "model.ckpt-20 is damaged" in again.err
    assert "from step 10" in again.err
    assert_identical(checkpoint(run, 20), whole)
    assert read_json(run, "metrics.json") == history


def test_a_run_whose_checkpoints_are_all_damaged_is_not_started_over(flags):
    zoo("train", **flags)
    for path in flags["model_dir"].rglob("model.ckpt-*.data-*"):
        flip(path)
    assert "all its checkpoints are damaged" in refusal("train", **flags)


def test_predicting_with_no_checkpoint_is_an_error(flags):
    zoo("train", **flags)
    run = flags["model_dir"]
    for path in [*run.rglob("model.ckpt-*"), run / "metrics.json"]:
        path.unlink()
    for command in ("predict", "evaluate"):
        assert "no checkpoint" in refusal(command, model_dir=run, data=flags["data"])
    assert "no checkpoint" in refusal("export", model_dir=run)


def test_a_slow_evaluation_survives_the_removal_of_its_checkpoint(flags, monkeypatch):
    from zoo.run.run import Run

    zoo("train", **flags)
    expected = evaluate(flags["model_dir"], flags["data"])
    original = Run.evaluate

    def after_a_trainer_pruned(self, *arguments):
        for path in flags["model_dir"].rglob("model.ckpt-*"):
            path.unlink()
        return original(self, *arguments)

    monkeypatch.setattr(Run, "evaluate", after_a_trainer_pruned)
    assert evaluate(flags["model_dir"], flags["data"]) == expected


def test_non_finite_steps_end_the_run_with_a_name_and_the_last_checkpoint_intact(flags):
    # The rate is harmless for 10 steps, and then overflows the weights.
    schedule = "lr_decay=piecewise,boundary_steps=[10],boundary_factors=[1e30]"
    flags |= {"hparams": f"optimizer=sgd,{schedule}", "train_steps": 100}
    line = refusal("train", **flags, eval_every=5, keep_checkpoints=1)
    assert "/kernel" in line or "/table" in line or "/bias" in line
    assert steps_in(flags["model_dir"]) == [10]
    assert np.isfinite(evaluate(flags["model_dir"], flags["data"], checkpoint="latest")["loss"])


def test_a_run_needs_neither_its_cache_nor_its_data_in_the_same_place(flags, tmp_path, monkeypatch):
    zoo("train", **{**flags, "model_dir": tmp_path / "unbroken"})
    zoo("train", **{**flags, "train_steps": 9})
    monkeypatch.setenv("ZOO_CACHE_DIR", str(tmp_path / "new cache"))
    zoo("train", **{**flags, "data": shutil.move(flags["data"], tmp_path / "moved.csv")})
    assert_identical(checkpoint(flags["model_dir"], 20), checkpoint(tmp_path / "unbroken", 20))


@pytest.mark.slow
def test_a_run_folder_may_be_a_url(flags):
    run = f"file://{flags['model_dir']}"
    zoo("train", **{**flags, "model_dir": run, "train_steps": 10})
    assert "from step 10" in zoo("train", **{**flags, "model_dir": run}).err
    assert tf.io.gfile.exists(f"{run}/report.html")
    assert len(zoo("predict", model_dir=run, data=flags["data"]).json_lines()) == 400


def test_the_best_survives_the_loss_of_metrics_json(flags, contrary):
    flags |= {"eval_data": contrary, "eval_every": 10, "best_metric": "loss"}
    zoo("train", **flags)
    (flags["model_dir"] / "metrics.json").unlink()
    zoo("train", **flags)
    assert steps_in(flags["model_dir"] / "best") == [10]


def test_a_run_inside_its_data_folder_is_not_taken_for_data(flags):
    flags |= {"data": flags["data"].parent}
    zoo("train", **{**flags, "train_steps": 10})
    assert "from step 10" in zoo("train", **flags).err

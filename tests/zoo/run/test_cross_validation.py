"""`--folds`, against scikit-learn's scores of the out-of-fold predictions."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from tests import made_up
from tests.commands import assert_identical, checkpoint, read_json, refusal, zoo
from zoo.run import cross_validation

SMALL = {"model": "dnn_classifier", "hparams_set": "tiny", "train_steps": 60, "eval_every": 30}
QUICK = "learning_rate=0.02,ema_decay=0,batch_size=32"


def lines_of(run):
    return [json.loads(line) for line in Path(run, "out_of_fold.jsonl").read_text().splitlines()]


def assert_scores(run, scorers):
    """Each scorer takes some lines of out_of_fold.jsonl."""
    lines, stored = lines_of(run), read_json(run, "folds.json")
    folds = [[one for one in lines if one["fold"] == k] for k in sorted({x["fold"] for x in lines})]
    for name, scorer in scorers.items():
        each = list(map(scorer, folds))
        expected = [*each, np.mean(each), np.std(each), scorer(lines)]
        found = [*stored[name]["folds"], stored[name]["mean"], stored[name]["std"]]
        found.append(read_json(run, "metrics.json")["best"][name])
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5), name


def column(lines, key):
    return [line[key] for line in lines]


@pytest.fixture(scope="module")
def classified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    rows = [{"name": f"r{n}", **row} for n, row in enumerate(made_up.table(240, noise=0.5))]
    flags = {
        **SMALL,
        "data": made_up.write_rows(folder / "rows.csv", rows),
        "id_column": "name",
        "folds": 3,
        "hparams": f"{QUICK},decision_threshold={{recall: 0.9}}",
    }
    return rows, flags, folder / "run", zoo("train", **flags, model_dir=folder / "run")


together = pytest.mark.xdist_group("folds")


@together
def test_the_scores_of_classes_are_scikit_learns(classified):
    def of_labels(metric, **options):
        return lambda lines: metric(column(lines, "true"), column(lines, "label"), **options)

    def of_probabilities(metric):
        return lambda lines: metric(
            [one["true"] == "high" for one in lines],
            [one["probabilities"]["high"] for one in lines],
        )

    scorers = {
        "accuracy": of_labels(metrics.accuracy_score),
        "macro_f1": of_labels(metrics.f1_score, average="macro"),
        "auc": of_probabilities(metrics.roc_auc_score),
        "loss": of_probabilities(metrics.log_loss),
    }
    assert_scores(classified[2], scorers)


@together
def test_every_row_is_predicted_once_in_order_and_the_classes_are_spread_evenly(classified):
    rows, _, run, _ = classified
    lines = lines_of(run)
    assert [(x["row"], x["id"], x["true"]) for x in lines] == [
        (n + 1, row["name"], row["label"]) for n, row in enumerate(rows)
    ]
    assert np.ptp(np.bincount([x["fold"] for x in lines if x["true"] == "high"])[1:]) <= 1


@together
def test_the_model_learns_from_all_rows_and_has_the_out_of_fold_threshold(classified):
    rows, flags, run, result = classified
    assert read_json(run, "config.json")["schema"]["examples"] == len(rows)
    lines, best = lines_of(run), read_json(run, "metrics.json")["best"]
    recall = metrics.recall_score(column(lines, "true"), column(lines, "label"), pos_label="high")
    assert 0.9 <= recall < 0.95
    threshold = best["calibration"]["threshold"]
    for said in (lines, zoo("predict", model_dir=run, data=flags["data"]).json_lines()):
        assert all((x["label"] == "high") == (x["probabilities"]["high"] > threshold) for x in said)
    assert "On 3 folds" in result.out and "on the last fold" in result.out
    assert "Out-of-fold figures, on 240 examples" in (run / "report.html").read_text()
    assert not (run / "fold_runs").exists()


@together
def test_an_interrupted_run_ends_as_an_unbroken_one(classified, tmp_path, monkeypatch):
    _, flags, whole, _ = classified
    add = cross_validation.Pool.add

    def interrupt(pool, fold):
        if pool.folds:
            raise KeyboardInterrupt
        add(pool, fold)

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Interrupted"):
        patch.setattr(cross_validation.Pool, "add", interrupt)
        zoo("train", **flags, model_dir=tmp_path)
    assert zoo("train", **flags, model_dir=tmp_path).err.count("Training dnn_classifier") == 2
    step = read_json(whole, "metrics.json")["best"]["step"]
    assert_identical(checkpoint(tmp_path, step), checkpoint(whole, step))
    assert lines_of(tmp_path) == lines_of(whole)


@together
@pytest.mark.assessed
def test_a_finished_run_is_not_trained_again_nor_taken_for_another(classified):
    _, flags, run, result = classified
    again = zoo("train", **flags, model_dir=run)
    assert again.out == result.out and "Training" not in again.err
    assert "--folds is 3 there and unset here" in refusal(
        "train", **flags | {"folds": None}, model_dir=run
    )
    assert "--train_steps is 60 there" in refusal(
        "train", **flags | {"train_steps": 90}, model_dir=run
    )


def test_several_targets_with_weights_and_groups_are_scored_as_scikit_learn_does(tmp_path):
    rows = [
        {**row, "shop": f"s{n % 20}", "w": 1 + n % 3} for n, row in enumerate(made_up.parcels(240))
    ]
    data = made_up.write_json_lines(tmp_path / "parcels.jsonl", rows)
    roles = {"label_columns": "price (€),marks", "group_column": "shop", "weight_column": "w"}
    zoo("train", **SMALL, **roles, data=data, folds=2, hparams=QUICK, model_dir=tmp_path / "run")
    lines = lines_of(tmp_path / "run")
    assert len({(row["shop"], line["fold"]) for row, line in zip(rows, lines, strict=True)}) == 20

    def of_prices(metric):
        def scorer(lines):
            known = [one for one in lines if one["true"][0] is not None]
            true, weights = [x["true"][0] for x in known], [rows[x["row"] - 1]["w"] for x in known]
            return metric(true, [x["price (€)"]["value"] for x in known], sample_weight=weights)

        return scorer

    def micro_f1(lines):
        table = MultiLabelBinarizer(classes=["big", "heavy", "red"]).fit_transform
        true, said = table(x["true"][1] for x in lines), table(x["marks"]["labels"] for x in lines)
        weights = [rows[x["row"] - 1]["w"] for x in lines]
        return metrics.f1_score(true, said, average="micro", sample_weight=weights)

    scorers = {
        "rmse:price (€)": of_prices(metrics.root_mean_squared_error),
        "r2:price (€)": of_prices(metrics.r2_score),
        "micro_f1:marks": micro_f1,
    }
    assert_scores(tmp_path / "run", scorers)
    prices = [(x["price (€)"], x["true"][0]) for x in lines if x["true"][0] is not None]
    assert 0.86 < np.mean([said["low"] <= true <= said["high"] for said, true in prices]) < 0.94


def test_in_time_no_fold_learns_from_its_future(tmp_path):
    """The label changes with each stretch of time, so only a model that has seen it can know it."""
    rows = [{"day": n, "x": n, "label": f"stretch {n // 40}"} for n in range(120)]
    for row in rows[:20]:
        row["label"] = "first"
    data = made_up.write_rows(tmp_path / "days.csv", rows[::-1])
    zoo(
        "train",
        **SMALL,
        data=data,
        time_column="day",
        folds=2,
        hparams=QUICK,
        model_dir=tmp_path / "run",
    )
    assert column(lines_of(tmp_path / "run"), "fold") == [2] * 40 + [1] * 40
    assert read_json(tmp_path, "run", "folds.json")["accuracy"]["mean"] == 0
    said = zoo("predict", model_dir=tmp_path / "run", data=data).json_lines()
    assert column(said, "label")[:30] == ["stretch 2"] * 30


@pytest.mark.slow
def test_a_taggers_folds_have_seqevals_f1(tmp_path):
    seqeval = pytest.importorskip("seqeval.metrics")
    flags = {"model": "tagger", "hparams_set": "tiny", "data": "sample:entities"}
    zoo("train", **flags, train_steps=30, folds=2, model_dir=tmp_path)
    assert_scores(
        tmp_path, {"f1": lambda x: seqeval.f1_score(column(x, "true"), column(x, "tags"))}
    )


def test_what_cannot_be_cut_into_folds_is_refused(tmp_path):
    rows = [{**row, "shop": f"s{n % 2}"} for n, row in enumerate(made_up.table(40))]
    data = made_up.write_rows(tmp_path / "rows.csv", rows)
    line = refusal(
        "train", **SMALL, data=data, group_column="shop", folds=3, model_dir=tmp_path / "a"
    )
    assert "too few different groups in 'shop' for --folds=3" in line
    line = refusal("train", model="lm", data="sample:prose", folds=3, model_dir=tmp_path / "b")
    assert "--folds needs labels" in line

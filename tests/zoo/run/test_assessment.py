"""Calibration, thresholds, weights and baselines, from the command to the export and the report."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn import dummy, linear_model, metrics, pipeline, preprocessing

from tests import made_up
from tests.commands import evaluate, read_json, refusal, train_without_export, zoo

pytestmark = pytest.mark.assessed

TINY = {"hparams_set": "tiny", "train_steps": 100}


def noisy(folder, name, count, signal=1.0, shift=0.0):
    """Eight numbers, of which three give the log odds of the label 1."""
    random = np.random.default_rng(count)
    x = random.normal(size=(count, 8)).round(3)
    y = random.logistic(size=count) < signal * (x[:, 0] - 0.7 * x[:, 1] + 0.5 * x[:, 2]) + shift
    rows = [
        dict(zip("abcdefgh", row, strict=True), label=int(one))
        for row, one in zip(x, y, strict=True)
    ]
    return made_up.write_rows(folder / f"{name}.csv", rows), x, y


def logistic_regression():
    return pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())


def findings(run):
    path = run / "findings.jsonl"
    return (
        [json.loads(line)["kind"] for line in path.read_text().splitlines()]
        if path.exists()
        else []
    )


def of_label_1(predictions):
    return np.array([one["probabilities"]["1"] for one in predictions])


@pytest.mark.parametrize("model", ["dnn_classifier", "tabular"])
def test_on_a_small_noisy_table_the_loss_is_near_logistic_regressions(model, tmp_path):
    (train, *learnt), (test, x, y) = noisy(tmp_path, "train", 500), noisy(tmp_path, "test", 2000)
    train_without_export(model=model, data=train, model_dir=tmp_path / "run")
    theirs = metrics.log_loss(y, logistic_regression().fit(*learnt).predict_proba(x))
    assert evaluate(tmp_path / "run", test)["loss"] < theirs + 0.06


def test_a_threshold_and_calibration_are_in_the_export_and_baselines_in_the_report(tmp_path):
    train, *learnt = noisy(tmp_path, "train", 600, shift=-1.5)
    (valid, x, y), run = noisy(tmp_path, "valid", 1500, shift=-1.5), tmp_path / "run"
    hparams = "decision_threshold={recall: 0.9},class_weights=balanced"
    printed = zoo("train", **TINY, data=train, eval_data=valid, hparams=hparams, model_dir=run).out
    said = zoo("predict", model_dir=run / "export" / "1", data=valid).json_lines()
    chosen, scores = np.array([one["label"] == "1" for one in said]), evaluate(run, valid)

    assert 0.9 <= metrics.recall_score(y, chosen) < 0.91
    np.testing.assert_array_equal(chosen, of_label_1(said) > scores["per_class"]["1"]["threshold"])
    assert scores["confusion_matrix"]["counts"] == metrics.confusion_matrix(y, chosen).tolist()
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(y, chosen))
    assert scores["loss"] == pytest.approx(metrics.log_loss(y, of_label_1(said)), rel=1e-4)
    assert of_label_1(said).mean() == pytest.approx(y.mean(), abs=0.05)  # not the weights' half

    (found,) = read_json(run, "assessment.json")["targets"]
    for name, model in {
        "constant": dummy.DummyClassifier(),
        "linear": logistic_regression(),
    }.items():
        expected = metrics.log_loss(y, model.fit(*learnt).predict_proba(x))
        assert found["baselines"][name]["loss"] == pytest.approx(expected, abs=1e-3)
        assert f"{expected:.2f}"[:-1] in printed
    precision = metrics.average_precision_score(y, of_label_1(said))
    assert found["curves"]["ranking"]["average_precision"] == pytest.approx(precision, abs=0.01)
    page = (run / "report.html").read_text("utf-8")
    assert all(part in page for part in ("Reliability", "ROC", "Precision (up)", "linear model"))
    assert "no_better_than_constant" not in findings(run)


def test_a_useless_model_gets_one_finding_however_often_the_command_is_given(tmp_path):
    flags = {
        **TINY,
        "data": noisy(tmp_path, "train", 600, signal=0)[0],
        "model_dir": tmp_path / "run",
    }
    assert "warning: No better than a constant answer" in zoo("train", **flags).err
    (tmp_path / "run" / "assessment.json").write_text("{")
    assert "constant answer" in zoo("train", **flags).out
    assert findings(tmp_path / "run").count("no_better_than_constant") == 1
    assert "found nothing wrong" not in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_model_that_a_straight_line_beats_gets_a_finding(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2))
    rows = [{"a": a, "b": b, "label": 3 * a - b} for a, b in x]
    zoo(
        "train",
        **TINY,
        data=made_up.write_rows(tmp_path / "a.csv", rows),
        model_dir=tmp_path / "run",
    )
    assert findings(tmp_path / "run") == ["no_better_than_linear"]


@pytest.mark.parametrize(
    "hparams, cause",
    [
        ("decision_threshold=f1", "is for a label with two classes"),
        ("decision_threshold=1.5", "decision_threshold must be"),
        ("decision_threshold={precision: 0.9, recall: 0.9}", "takes one goal"),
    ],
)
def test_a_threshold_that_cannot_work_is_refused(hparams, cause, tmp_path):
    assert cause in refusal(
        "train", data="sample:wine", hparams=hparams, model_dir=tmp_path / "run"
    )


@pytest.mark.slow
def test_weights_reach_the_loss_and_the_metrics_of_every_head(tmp_path):
    """Light rows have the wrong labels, and are twice as many."""

    def rows(count, seed):
        made, random = made_up.parcels(count, seed), np.random.default_rng(seed)
        for index, row in enumerate(made):
            is_true = index % 3 == 0
            is_big = (row["size"] > 0) == is_true
            row["w"] = round(random.uniform(1, 3) if is_true else 0.02, 3)
            row["kind"], row["marks"] = ("letter", "box")[is_big], ["big", "any"][: 2 * is_big]
            row["price"] = row.pop("price (€)") and 100 * row["size"] * (1 if is_true else -1)
            row["price"] = row["price"] or 0.5
        return made

    test, run = rows(150, 1), tmp_path / "run"
    train = made_up.write_json_lines(tmp_path / "train.jsonl", rows(900, 0))
    zoo(
        "train",
        **TINY,
        data=train,
        label_columns="kind,price,marks",
        weight_column="w",
        model_dir=run,
    )
    scores = evaluate(run, made_up.write_json_lines(tmp_path / "test.jsonl", test))
    weights = {"sample_weight": [row.pop("w") for row in test]}
    unweighted = made_up.write_json_lines(tmp_path / "plain.jsonl", test)
    said = zoo("predict", model_dir=run, data=unweighted).json_lines()

    def both(column, key):
        return [row[column] for row in test], [one[column][key] for one in said]

    assert scores["kind"]["examples"] == 150
    assert (
        0.85
        < scores["kind"]["accuracy"]
        == pytest.approx(metrics.accuracy_score(*both("kind", "label"), **weights))
    )
    kinds, probabilities = both("kind", "probabilities")
    of_letter = [one["letter"] for one in probabilities]
    assert scores["kind"]["auc"] == pytest.approx(
        metrics.roc_auc_score(kinds, of_letter, **weights), abs=1e-3
    )
    assert scores["kind"]["loss"] == pytest.approx(
        metrics.log_loss(kinds, of_letter, **weights), rel=1e-3
    )
    for name, scorer in {"rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score}.items():
        assert scores["price"][name] == pytest.approx(
            scorer(*both("price", "value"), **weights), rel=1e-3
        )
    assert scores["price"]["r2"] > 0.7
    copies = np.round(np.array(weights["sample_weight"]) * 1000).astype(int)
    repeated = (np.repeat(one, copies) for one in both("price", "value"))
    assert scores["price"]["spearman"] == pytest.approx(stats.spearmanr(*repeated)[0], abs=1e-4)
    sets = map(
        preprocessing.MultiLabelBinarizer(classes=["big", "any"]).fit_transform,
        both("marks", "labels"),
    )
    expected = metrics.f1_score(*sets, average="micro", **weights)
    assert 0.85 < scores["marks"]["micro_f1"] == pytest.approx(expected)

    result = zoo("evaluate", "--json", model_dir=run, data=unweighted)
    assert "has no column 'w', so every row weighs 1" in result.err
    assert json.loads(result.out)["kind"]["accuracy"] < 0.5


@pytest.mark.parametrize(
    "flags, chance",
    [({"weight_column": "w"}, 0.5), ({"hparams": "class_weights=balanced"}, 0.01)],
    ids=["rare heavy rows count in full", "class weights leave the probabilities alone"],
)
@pytest.mark.slow
def test_with_nothing_to_go_by_the_probability_is_the_weighted_frequency(flags, chance, tmp_path):
    rows = [{"x": 1.5, "w": 1, "label": "None"}] * 99 + [{"x": 1.5, "w": 99, "label": "rare"}]
    data, run = made_up.write_rows(tmp_path / "a.csv", rows * 20), tmp_path / "run"
    flags = flags | {"data": data, "eval_data": data, "train_steps": 1000, "eval_every": 1000}
    flags |= {
        "model": "dnn_classifier",
        "ignore_columns": None if "weight_column" in flags else "w",
    }
    zoo("train", "--hparams=hidden=4,batch_size=32,learning_rate=0.01", **flags, model_dir=run)
    (first, *_) = zoo("predict", model_dir=run, data=data).json_lines()
    assert first["probabilities"]["rare"] == pytest.approx(chance, rel=0.2)
    assert read_json(run, "assessment.json")["targets"][0]["curves"]["label"] == "rare"

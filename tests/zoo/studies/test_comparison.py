import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from tests import made_up
from tests.commands import evaluate, refusal, zoo
from zoo.heads import class_metrics
from zoo.heads.head import macro_f1_of, ratio_of
from zoo.studies.bootstrap import margins

together = pytest.mark.xdist_group("compare")


def test_the_interval_is_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    shared = random.normal(size=400)
    first, second = (shared + random.normal(mean, 0.3, 400) for mean in (0.05, 0.0))
    (found,) = margins([ratio_of(first), ratio_of(second)], "min", np.ones(400), np.arange(400))
    expected = stats.bootstrap((first - second,), np.mean, method="percentile").confidence_interval
    assert (found.leader, found.other) == (1, 0)
    assert found.margin == pytest.approx(np.mean(first - second))
    assert (found.low, found.high) == pytest.approx(expected, abs=0.005)


def test_copies_of_a_row_in_one_group_are_no_more_evidence_than_the_row():
    gains = np.repeat(np.linspace(-1.6, 1.8, 30), 50)
    both, weights = [ratio_of(gains), ratio_of(0 * gains)], np.ones(1500)
    assert margins(both, "max", weights, np.arange(1500))[0].is_real
    assert not margins(both, "max", weights, np.arange(1500) // 50)[0].is_real


def test_metrics_of_drawn_rows_are_scikit_learns():
    random = np.random.default_rng(0)
    true, said, times = (random.integers(0, top, 200) for top in (4, 5, 3))
    expected = metrics.f1_score(true, said, average="macro", sample_weight=times)
    assert macro_f1_of(zip(said[:, None], true[:, None], strict=True))(times) == pytest.approx(
        expected
    )
    expected = metrics.roc_auc_score(true > 1, said, sample_weight=times)
    assert class_metrics.auc_of(said, true <= 1, true > 1)(times) == pytest.approx(expected)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    data = made_up.write_rows(folder / "train.csv", made_up.table(300, noise=0.3))
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "data": data, "train_steps": 60}
    for name, rate, seed in (("good", 0.02, 0), ("<b id=x>idle", 0, 1)):
        zoo("train", **flags, hparams=f"learning_rate={rate}", seed=seed, model_dir=folder / name)
    test = made_up.write_rows(folder / "test.csv", made_up.table(300, seed=1, noise=0.3))
    return str(folder / "<b id=x>idle"), str(folder / "good"), test


@together
def test_without_data_it_shows_what_differs_and_warns_of_other_validation_rows(runs, tmp_path):
    result = zoo("compare", *runs[:2], output=tmp_path / "page.html")
    rows = {line.split()[0]: line.split()[1:] for line in result.out.splitlines() if line}
    assert rows["learning_rate"] == ["0.0", "0.02"] and rows["seed"] == ["1", "0"]
    assert {"accuracy", "time", "parameters", "export"} <= rows.keys() and "dropout" not in rows
    assert "validated on different rows" in result.err
    page = (tmp_path / "page.html").read_text()
    assert "Validation loss" in page and "&lt;b id=x&gt;" in page and "<b id=x>" not in page


@together
@pytest.mark.parametrize("metric", [None, "auc"])
def test_with_data_the_scores_are_evaluates_and_a_wide_margin_is_real(runs, tmp_path, metric):
    flags = {"data": runs[2], "metric": metric, "output": tmp_path / "page.html"}
    found = json.loads(zoo("compare", *runs[:2], "--json", **flags).out)
    idle, good = (run["scores"] for run in found["runs"])
    assert good.items() <= evaluate(runs[1], runs[2]).items()
    (margin,) = found["margins"]
    name = metric or "loss"
    assert (margin["metric"], margin["leader"], margin["is_real"]) == (name, runs[1], True)
    assert margin["margin"] == pytest.approx(abs(good[name] - idle[name]), abs=1e-3)


@together
def test_a_run_is_not_ahead_of_itself_and_mistakes_are_refused(runs, tmp_path):
    flags = {"data": runs[2], "output": tmp_path / "page.html"}
    assert "may be luck" in zoo("compare", runs[1], runs[1], **flags).out
    assert "nearest is 'accuracy'" in refusal("compare", *runs[:2], **flags, metric="acuracy")
    assert "no such run folder" in refusal("compare", runs[0], "nowhere")
    assert "name the run folders" in refusal("compare")
    assert "end its name with .html" in refusal("compare", runs[0], output=runs[2])

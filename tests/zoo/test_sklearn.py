import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import zoo
from tests.commands import ROOT
from tests.optional import Optional
from zoo.sklearn import Classifier, Regressor

pd = Optional("pandas")
QUICK = {"hparams_set": "tiny", "train_steps": 50, "hparams": {"learning_rate": 0.03}}


@pytest.fixture(autouse=True)
def no_litter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not os.listdir()


@pytest.mark.slow
def test_a_classifier_keeps_the_type_and_order_of_its_classes_also_in_a_pickle(capsys):
    x = np.arange(150)  # which a reader would take for an id
    X, y = x[:, None], np.array([10, -3, 2], np.int16)[x // 50]  # as text, 10 sorts before 2
    model = Classifier(**QUICK).fit(X, y)
    assert "step" not in capsys.readouterr().err
    assert model.classes_.tolist() == [-3, 2, 10]
    assert model.predict_proba([[10], [75], [140]]).argmax(axis=1).tolist() == [2, 0, 1]
    assert model.predict(X).dtype == np.int16
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict([[1, 2]])
    script = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "pickle.dump(model.predict_proba(X), sys.stdout.buffer)"
    )
    sent, env = pickle.dumps((model, X)), {**os.environ, "PYTHONPATH": str(ROOT)}
    answer = subprocess.check_output([sys.executable, "-c", script], input=sent, env=env)
    np.testing.assert_array_equal(pickle.loads(answer), model.predict_proba(X))


def test_a_regressor_regresses_on_three_values_inside_a_pipeline():
    frame = pd.DataFrame({"label": [0.0, 1.0, 2.0] * 50})  # too few different rows to hold out
    y = frame["label"].astype(int)
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, Regressor(**QUICK)).fit(frame, y)
    assert pipeline.score(frame, y) > 0.8
    assert not set(pipeline.predict(frame)) <= {0, 1, 2}
    assert pipeline[-1].feature_names_in_.tolist() == ["label"]


def test_a_search_sets_hparams_for_texts_whose_classes_a_reader_would_drop(monkeypatch):
    calls = []

    def record(keywords, quiet):
        calls.append(keywords)
        raise RuntimeError

    monkeypatch.setattr(zoo.train, "fit_with", record)
    search = GridSearchCV(Classifier(**QUICK), {"hparams__dropout": [0.1], "patience": [2]}, cv=2)
    with pytest.raises(ValueError, match="All the 2 fits failed"):
        search.fit(["one", "two", "three", "four"], ["", "NA", "", "NA"])
    assert calls[0]["hparams"] == {"learning_rate": 0.03, "dropout": 0.1}
    assert (calls[0]["patience"], calls[0]["task"]) == (2, "classification")
    assert calls[0]["data"].to_pydict() == {
        "text": ["three", "four"],
        "label": ["class 0", "class 1"],
    }


def test_a_clone_has_every_parameter_and_shares_none():
    model = zoo.sklearn.Regressor("swem", hparams="dropout=0.2", eval_every=7)
    copy = clone(model).set_params(eval_every=9, hparams__l2=1e-3)
    assert (model.get_params()["eval_every"], copy.get_params()["eval_every"]) == (7, 9)
    assert (model.hparams, copy.hparams) == ("dropout=0.2", ["dropout=0.2", {"l2": 1e-3}])
    assert is_regressor(model) and is_classifier(Classifier())
    with pytest.raises(NotFittedError):
        copy.predict([[1]])


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (Classifier(), [[1], [2], [3]], [0.5, 1.25, 2.1], "continuous"),
        (Classifier(), [[1], [2]], [0, 1, 0], "inconsistent numbers of samples"),
        (Classifier(task="regression"), [[1], [2]], [0, 1], "sets task itself"),
        (Regressor(), [1, 2], [0, 1], "Reshape your data"),
        (Regressor(), [[1], [2]], [0, np.nan], "NaN"),
        (Regressor(epoch=1), [[1], [2]], [0, 1], "--epochs"),
    ],
)
def test_a_mistake_is_named(model, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)

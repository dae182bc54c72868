import numpy as np
import pytest

import zoo as package
from tests import commands
from tests.commands import assert_identical, checkpoint, evaluate, read_json, refusal, zoo
from zoo import models

EXAMPLE = commands.ROOT / "examples" / "own_model.py"

# No builder, no params, a shuffling input_fn, and labels in a dict.
PLAIN = """
import tensorflow as tf
import zoo

def input_fn(data):
    x = tf.data.Dataset.range(int(data)).shuffle(50)
    return x.map(lambda x: ({"x": tf.cast(x, tf.int32)}, {"y": tf.cast(x, tf.float32) / 50}))

def model_fn(features, labels, mode):
    y = tf.compat.v1.get_variable("slope", []) * tf.cast(features["x"], tf.float32) / 100
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tf.estimator.EstimatorSpec(mode, {"y": y})
    loss = tf.reduce_mean((y - labels["y"]) ** 2)
    step = tf.compat.v1.train.get_global_step()
    train_op = tf.compat.v1.train.GradientDescentOptimizer(0.5).minimize(loss, step)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

zoo.register("line", model_fn, input_fn)
"""


@pytest.fixture(autouse=True)
def no_models_of_other_tests(monkeypatch):
    monkeypatch.setattr(models, "_users_own", {})


def test_the_example_gets_every_command_and_hook(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 60
    sizes = np.random.default_rng(0).normal([44, 17, 200], [5, 2, 14], (300, 3)).round(1)
    grams = 4200 + 50 * (sizes[:, 2] - 200)
    lines = [f"s,i,{a},{b},{c},{g},f,2007" for (a, b, c), g in zip(sizes, grams, strict=True)]
    data = tmp_path / "made_up.csv"
    data.write_text("\n".join(["a,b,c,d,e,f,g,h", *lines, "s,i,NA,NA,NA,NA,NA,2007"]))
    run = tmp_path / "run"
    train = {"user_module": EXAMPLE, "model": "penguin_mass", "data": data, "eval_every": 100}
    zoo("train", **train, model_dir=run, train_steps=70)
    assert f"--user_module={EXAMPLE}" in zoo("train", **train, model_dir=run, train_steps=200).out
    zoo("train", **train, model_dir=tmp_path / "unbroken", train_steps=200)
    assert_identical(checkpoint(run, 200), checkpoint(tmp_path / "unbroken", 200))
    history = read_json(run, "metrics.json")
    assert history["best"]["error"] == min(one["error"] for one in history["evaluations"])
    assert "hidden/kernel" in (run / "report.html").read_text()

    flags = {"user_module": EXAMPLE, "model_dir": run}
    predicted = [one["kilograms"] for one in zoo("predict", **flags, data=data).json_lines()]
    error = np.abs(predicted - grams / 1000).mean()
    assert evaluate(**flags, data=data)["error"] == pytest.approx(error, rel=1e-3)
    assert error < 0.1
    assert zoo("export", **flags).out.startswith(f"{run}/export/")

    models._users_own.clear()
    assert f"add --user_module={EXAMPLE}" in refusal("evaluate", model_dir=run, data=data)
    zoo("report", model_dir=run)
    (answer,) = package.load(run).predict([{"millimetres": sizes[0]}])
    assert answer["kilograms"] == pytest.approx(predicted[0], abs=1e-5)


def test_a_model_fn_with_its_own_optimizer_works_by_module_name(tmp_path, monkeypatch):
    (tmp_path / "my_line.py").write_text(PLAIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(commands.sys.path))
    for steps in (10, 60):
        zoo("train", user_module="my_line", model="line", data=100, train_steps=steps)
    assert checkpoint("runs/line-100", 60)["slope"] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("import zoo", "import zoo(", "mine.py, line 3: SyntaxError"),
        ('labels["y"]) **', 'labels["z"]) **', "mine.py, line 13: KeyError"),
        (".shuffle(50)", ".repeat()", "remove its repeat()"),
        (".shuffle(50)", ".batch(7)", "remove any batch()"),
        ("minimize(loss, step)", "minimize(loss)", "must advance the global step"),
        ('"line"', '"swem"', "choose a new name"),
        ('"line"', '"lines"', "the nearest is 'lines'"),
    ],
)
def test_a_fault_in_the_module_gets_one_line(old, new, cause, tmp_path):
    (tmp_path / "mine.py").write_text(PLAIN.replace(old, new))
    flags = {"user_module": tmp_path / "mine.py", "model_dir": tmp_path / "run"}
    assert cause in refusal("train", **flags, model="line", data=100)


def test_a_missing_module_gets_the_nearest_file():
    assert str(EXAMPLE) in refusal("train", model="x", user_module=EXAMPLE.with_name("own_modl.py"))

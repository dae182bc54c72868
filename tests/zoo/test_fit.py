import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import zoo
from hooks import progress
from tests import commands, made_up
from tests.commands import assert_identical, checkpoint, read_json
from tests.input_fns.sources.test_frames import awkward_frame
from zoo.cli import command, shared_flags, train_flags
from zoo.hparams import VariableGroup, parsing

SMALL = {"hparams_set": "tiny", "train_steps": 3}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_data_frame_gives_the_weights_and_scores_that_the_command_gives_for_its_file():
    frame = awkward_frame()
    frame.to_csv("rows.csv", index=False)
    frame[:20].to_csv("dev.csv", index=False)
    flags = {"data": "rows.csv", "eval_data": "dev.csv", "model_dir": "file", "seed": 3}
    commands.zoo("train", **flags, **SMALL, hparams="hidden=[5,4]")
    model = zoo.fit(frame, eval_data=frame[:20], **SMALL, seed=3, hparams={"hidden": [5, 4]})
    assert_identical(checkpoint(model.model_dir, 3), checkpoint("file", 3))
    assert model.evaluate(frame) == commands.evaluate("file", "rows.csv")
    frame = frame.drop(columns="price").assign(price=1.5)
    assert model.predict(frame) == zoo.load("file").predict(frame.to_dict("records"))


def test_ctrl_c_saves_and_raises_and_the_same_call_goes_on(monkeypatch):
    rows, shown = made_up.table(60), progress.ProgressBar.on_start
    monkeypatch.setattr(
        progress.ProgressBar,
        "on_start",
        lambda bar, step: (shown(bar, step), step or os.kill(os.getpid(), signal.SIGINT)),
    )
    Path("runs/tabular-data-1").mkdir(parents=True)
    with pytest.raises(KeyboardInterrupt, match=r"step 1; .*'runs/tabular-data-2'"):
        zoo.fit(iter(rows), **SMALL)
    assert checkpoint("runs/tabular-data-2", 1)
    model = zoo.fit(rows, **SMALL, model_dir="runs/tabular-data-2")
    assert read_json(model.model_dir, "config.json")["plan"]["train_steps"] == 3
    assert checkpoint(model.model_dir, 3)


@pytest.mark.slow
def test_a_fresh_program_sees_the_messages_from_a_thread_and_is_left_as_it_was():
    script = """
import concurrent.futures, json, logging, os, signal, threading, warnings
import numpy, pyarrow, zoo

def state():
    loggers = [logging.getLogger(name) for name in ("", "zoo", "hooks", "input_fns")]
    return repr([
        dict(sorted(os.environ.items())), warnings.filters, os.getcwd(),
        [one for one in threading.enumerate() if one.daemon],
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        [(one.level, one.propagate, one.handlers) for one in loggers],
    ])

rows = [{"x": n / 7, "note": None, "label": "ab"[n % 2]} for n in range(40)]
before = state()
with concurrent.futures.ThreadPoolExecutor() as pool:
    model = pool.submit(zoo.fit, rows, hparams_set="tiny", train_steps=3).result()
print(json.dumps([before, state(), len(model.predict(rows))]))
"""
    env = {name: one for name, one in os.environ.items() if not name.startswith(("TF", "TPU"))}
    env["PYTHONPATH"] = str(commands.ROOT)
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, after, count = json.loads(done.stdout)
    assert (after, count) == (before, 40)
    assert done.stderr.startswith("Using --model=tabular")
    assert "warning: column 'note' has no values" in done.stderr
    assert "classification for 'label'" in done.stderr
    assert "step 3/3" in done.stderr


def test_pythons_values_mean_what_they_say():
    keywords = {
        "ignore_columns": ["a,b", 'say "x"', 7],
        "column_types": {"x=y": "category"},
        "label_map": {"a=b,c": 1, True: None},
        "train_steps": 1e3,
        "seed": np.int64(4),
        "profile_steps": (2, 3),
        "model_dir": Path("a b"),
        "epochs": None,
        "hparams": {
            "hidden": np.array([3, 2]),
            "learning_rate": 1e-5,
            "batch_norm": True,
            "class_weights": {np.int64(0): 2, 'x",y=[': 0.5},
            "groups": [VariableGroup(pattern="a,b=\\d", learning_rate_factor=0.5)],
        },
    }
    values = train_flags.define()
    command.parse_keywords("train", values, keywords)
    options = shared_flags.reader_options(values)
    assert options.ignore_columns == ("a,b", 'say "x"', "7")
    assert options.column_types == {"x=y": "category"}
    assert options.label_map == {"a=b,c": "1", "true": ""}
    found = (values.train_steps, values.seed, values.profile_steps, values.model_dir, values.epochs)
    assert found == (1000, 4, "2,3", "a b", None)
    kind = zoo.models.get("dnn_classifier").hparams
    changed = {"hidden": (3, 2), "class_weights": {"0": 2, 'x",y=[': 0.5}}
    changed["groups"] = tuple(keywords["hparams"]["groups"])
    assert parsing.build(kind, parsing.parse(values.hparams)) == kind(
        **keywords["hparams"] | changed
    )


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        ("sample:wine", {"epoch": 3}, "the nearest is --epochs"),
        ("sample:wine", {"train_steps": 0}, "train_steps"),
        ("sample:wine", {"train_steps": 2, "epochs": 1}, "only one"),
        ("sample:wine", {"hparams": {"hiden": [3]}}, "'hidden'"),
        ("sample:wine", {"help": True}, "unknown flag --help"),
        ({"x": [1, 2]}, {}, "data is a dict, but must be a path"),
        (np.ones((3, 2)), {}, "data, row 0: is .* but must be a dict"),
        ([], {}, "data: has no rows"),
        ([__file__], {}, "is a list of files"),
        ([{"x": 1, "y": 2}], {}, "--label_column"),
        ([{"x": 1, "label": 2}], {"model": "mnist_cnn"}, "save other data to files"),
    ],
)
def test_a_mistake_raises_one_line_and_leaves_no_folder(data, flags, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        zoo.fit(data, **flags)
    assert "\n" not in str(raised.value)
    assert not os.listdir()


def test_a_task_of_a_cluster_is_refused_since_it_may_have_to_exit(monkeypatch):
    cluster = {"chief": ["localhost:1"], "worker": ["localhost:2"]}
    config = {"cluster": cluster, "task": {"type": "chief", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with pytest.raises(ValueError, match="start each with zoo train"):
        zoo.fit("sample:wine")

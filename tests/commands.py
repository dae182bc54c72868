"""Runs the commands as a user does, in this process or in another."""

import contextlib
import dataclasses
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from zoo.__main__ import main

ROOT = Path(__file__).resolve().parents[1]


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str

    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def arguments(flags):
    return [f"--{name}={value}" for name, value in flags.items() if value is not None]


def attempt(command, *words, **flags):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([command, *words, *arguments(flags)])
    return Result(status, out.getvalue(), err.getvalue())


def zoo(command, *words, **flags):
    result = attempt(command, *words, **flags)
    assert result.status == 0, result.err
    return result


def train_without_export(**flags):
    """Leaves only checkpoints and evaluations, in two thirds of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zoo.run.run.Run.mistakes", lambda *_: None)
        patch.setattr("zoo.run.run.Run.export", lambda *_: "")
        patch.setattr("zoo.run.assessment.assess", lambda *_: [])
        patch.setattr("zoo.reporting.write_report", lambda *_: "")
        return zoo("train", **flags)


def copy_as_if_killed(model_dir, copy, step):
    """A finished run as it was before it saved its last step, and so before any evaluation."""
    later = shutil.ignore_patterns(f"model.ckpt-{step}.*", "best", "export", "metrics.json")
    return shutil.copytree(model_dir, copy, ignore=later)


def refusal(command, *words, **flags):
    """The one line with which the command fails."""
    result = attempt(command, *words, **flags)
    assert result.status != 0
    assert result.out == ""
    (line,) = [line for line in result.err.splitlines() if line.startswith("error: ")]
    assert result.err.endswith(line + "\n")
    return line


def evaluate(model_dir, data, **flags):
    return json.loads(zoo("evaluate", "--json", model_dir=model_dir, data=data, **flags).out)


def start(command, *, python=sys.executable, popen=None, env=None, **flags):
    # The tests' own process has been quietened through these; a user's has not.
    users = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return subprocess.Popen(
        [python, "-m", f"zoo.{command}", *arguments(flags)],
        env={**users, "PYTHONPATH": str(ROOT), **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **(popen or {}),
    )


def finish(process, stdin=""):
    out, err = process.communicate(stdin, timeout=600)
    return Result(process.returncode, out, err)


def checkpoint(model_dir, step):
    reader = tf.train.load_checkpoint(f"{model_dir}/model.ckpt-{step}")
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_identical(one, other):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], err_msg=name)


def read_json(*parts):
    return json.loads(Path(*parts).read_text())


def approximately(expected):
    """Equals any JSON that differs from this one only by rounding."""
    if isinstance(expected, dict):
        return {key: approximately(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [approximately(value) for value in expected]
    return pytest.approx(expected, rel=1e-4, abs=1e-5) if isinstance(expected, float) else expected

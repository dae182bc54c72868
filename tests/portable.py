"""Exports for ONNX and LiteRT, and their clients as a user without TensorFlow runs them."""

import functools
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from input_fns.clients.settings import Vocabulary
from tests.commands import Result, zoo
from zoo.exports.portable.client import vocabulary_in

_NEEDS = {"onnx": "tf2onnx", "litert": "ai_edge_litert"}
FORMATS = [
    pytest.param(
        name,
        marks=pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs .[{name}]"),
    )
    for name, module in _NEEDS.items()
]

_ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["tensorflow", "pyarrow", "zoo", "input_fns", "hooks", "onnx"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def export(run, format, **flags):
    return Path(zoo("export", model_dir=run, format=format, **flags).out.strip())


def run_client(folder, *files):
    command = [sys.executable, "-I", "-c", _ALONE, folder / "client.py", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


def predictions(folder, *files):
    result = run_client(folder, *files)
    assert result.status == 0, result.err
    return result.json_lines()


def answers(folder, rows):
    """They may hold arrays."""
    path = folder.with_name("rows.jsonl")
    path.write_text("".join(json.dumps(row, default=lambda x: x.tolist()) + "\n" for row in rows))
    return predictions(folder, path)


def with_its_files(setting):
    """A step, with what a client would load for each of its vocabularies."""
    if isinstance(setting, functools.partial):
        settings = {name: with_its_files(one) for name, one in setting.keywords.items()}
        return functools.partial(setting.func, **settings)
    if isinstance(setting, Vocabulary):
        return vocabulary_in(Path(setting.path), setting.form)
    return list(map(with_its_files, setting)) if isinstance(setting, list) else setting

"""Writes a checkpoint as a SavedModel, in a numbered folder as TF Serving expects."""

import json
import math
import os
import tempfile
from typing import Any

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.serving import serving_inputs
from zoo.bridge.estimator import ServingInputReceiver
from zoo.run.folder import EXPORTS, FORMAT_VERSION, is_local
from zoo.run.run import Checkpoint, Run, Weights

DESCRIPTION = os.path.join("assets.extra", "zoo.json")
# TF Serving loads a version once this file is there, so an object store gets it last.
_GRAPH = "saved_model.pb"


def export(
    run: Run, checkpoint: Checkpoint, weights: Weights = "averaged", base: str | None = None
) -> str:
    """Adds a version to `base`, whole or not at all, and returns its folder."""
    base = base or run.folder.path(EXPORTS)
    tf.io.gfile.makedirs(base)
    beside = base if is_local(base) else None
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=beside) as scratch:
        written = run.estimator(scratch, weights).export_saved_model(
            scratch,
            lambda: ServingInputReceiver(*serving_inputs(run.schema)),
            checkpoint_path=checkpoint.prefix,
        )
        written = os.fsdecode(written)
        description = json.dumps(_description(run, checkpoint, weights), indent=1)
        tf.io.write_file(os.path.join(written, DESCRIPTION), description + "\n")
        version = os.path.join(base, str(max(_numbers(base), default=0) + 1))
        if is_local(base):
            os.rename(written, version)
        else:
            _upload(written, version)
    return version


def find(run: Run, checkpoint: Checkpoint, weights: Weights = "averaged") -> str | None:
    """The run's newest export of these weights."""
    for number in sorted(_numbers(run.folder.path(EXPORTS)), reverse=True):
        version = run.folder.path(EXPORTS, str(number))
        if all(tf.io.gfile.exists(os.path.join(version, name)) for name in (_GRAPH, DESCRIPTION)):
            description = read_description(version)
            if (description["step"], description["weights"]) == (checkpoint.step, weights):
                return version
    return None


def read_description(version: str) -> dict[str, Any]:
    with tf.io.gfile.GFile(os.path.join(version, DESCRIPTION), "rb") as file:
        return dict(json.loads(file.read()))


def _numbers(base: str) -> list[int]:
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    return [int(name.rstrip("/")) for name in names if name.rstrip("/").isdecimal()]


def _description(run: Run, checkpoint: Checkpoint, weights: Weights) -> dict[str, Any]:
    inputs = {
        one.name: {
            "dtype": one.dtype.name,
            "shape": [None, *one.shape],
            "column": one.column,
            "missing": "NaN" if one.missing is math.nan else one.missing,
        }
        for one in modality_of(run.schema).inputs()
    }
    return {
        "format_version": FORMAT_VERSION,
        "model": run.config["model"],
        "step": checkpoint.step,
        "weights": weights,
        "inputs": inputs,
        "reader_options": run.config["reader_options"],
        "schema": {name: value for name, value in run.config["schema"].items() if name != "fitted"},
    }


def _upload(source: str, target: str) -> None:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names]
    for path in sorted(paths, key=lambda path: os.path.basename(path) == _GRAPH):
        destination = os.path.join(target, os.path.relpath(path, source))
        tf.io.gfile.makedirs(os.path.dirname(destination))
        tf.io.gfile.copy(path, destination)

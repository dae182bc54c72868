"""Writes a checkpoint as a SavedModel, in a numbered folder as TF Serving expects."""

import errno
import json
import math
import os
import tempfile
from typing import Any

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.serving import serving_inputs
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ServingInputReceiver
from zoo.run.run import Checkpoint, Run, Weights
from zoo.serving import example
from zoo.storage import versions
from zoo.storage.folder import EXPORTS, FORMAT_VERSION, is_local


def export(
    run: Run, checkpoint: Checkpoint, weights: Weights = "averaged", base: str | None = None
) -> str:
    """Adds a version to `base`, whole or not at all, and returns its folder."""
    base = base or run.folder.path(EXPORTS)
    versions.check_path(base)
    if tf.io.gfile.exists(base) and not tf.io.gfile.isdir(base):
        raise ZooError(f"{base}: is a file; name a folder with --export_dir")
    if versions.has(base, versions.GRAPH):
        raise ZooError(f"{base}: is one version of an export; name the folder that holds it")
    tf.io.gfile.makedirs(base)
    beside = base if is_local(base) else None
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=beside) as scratch:
        written = run.estimator(scratch, weights).export_saved_model(
            scratch,
            lambda: ServingInputReceiver(*serving_inputs(run.schema)),
            checkpoint_path=checkpoint.prefix,
        )
        written = os.fsdecode(written)
        tf.io.gfile.makedirs(os.path.dirname(os.path.join(written, versions.DESCRIPTION)))
        with tf.io.gfile.GFile(os.path.join(written, versions.DESCRIPTION), "w") as file:
            file.write(json.dumps(_description(run, checkpoint, weights), indent=1) + "\n")
        inputs = run.task.modality.made_up_request()
        example.write(written, inputs, classifies=run.task.has_classification_signature)
        return _publish(written, base)


def find(run: Run, step: int | None, weights: Weights = "averaged") -> str | None:
    """The run's newest export of these weights."""
    for version in versions.numbered(run.folder.path(EXPORTS)).values():
        if versions.has(version, versions.GRAPH) and versions.has(version, versions.DESCRIPTION):
            description = versions.read_description(version)
            if (description["step"], description["weights"]) == (step, weights):
                return version
    return None


def _publish(written: str, base: str) -> str:
    while True:
        version = os.path.join(base, str(max(versions.numbered(base), default=0) + 1))
        if not is_local(base):
            _upload(written, version)
            return version
        try:
            os.rename(written, version)
            return version
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # another export was quicker
                raise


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
    schema = {name: value for name, value in run.config["schema"].items() if name != "fitted"}
    schema["layout"] = {**schema["layout"], "warnings": []}  # they quote the training data
    return {
        "format_version": FORMAT_VERSION,
        "model": run.config["model"],
        "user_module": run.config["user_module"] if run.model.is_users_own else None,
        "step": checkpoint.step,
        "weights": weights,
        "inputs": inputs,
        "reader_options": run.config["reader_options"],
        "schema": schema,
    }


def _upload(source: str, target: str) -> None:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names]
    for path in sorted(paths, key=lambda path: os.path.basename(path) == versions.GRAPH):
        destination = os.path.join(target, os.path.relpath(path, source))
        tf.io.gfile.makedirs(os.path.dirname(destination))
        tf.io.gfile.copy(path, destination)

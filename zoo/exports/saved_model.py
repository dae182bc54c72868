"""Writes a checkpoint as a SavedModel, in a numbered folder as TF Serving expects."""

import errno
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from hooks.files import write_text
from input_fns import checksums, fitted_files, scratch
from input_fns.schema import Schema
from input_fns.serving import serving_inputs
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator, ServingInputReceiver
from zoo.exports import warmup
from zoo.heads.head import Head
from zoo.storage import repair, versions
from zoo.storage.folder import FORMAT_VERSION, check_path, is_local


def export(
    base: str,
    estimator_in: Callable[[str], Estimator],
    prefix: str,
    schema: Schema,
    origin: Mapping[str, Any],
) -> str:
    """Adds the checkpoint `prefix` to `base`, whole or not at all, and returns its folder.

    `estimator_in` takes a scratch folder. `origin` is what zoo.json says about the run.
    """
    check_path(base)
    if tf.io.gfile.exists(base) and not tf.io.gfile.isdir(base):
        raise ZooError(f"{base}: is a file; name a folder with --export_dir")
    if versions.has(base, versions.GRAPH):
        raise ZooError(f"{base}: is one version of an export; name the folder that holds it")
    tf.io.gfile.makedirs(base)
    beside = base if is_local(base) else None
    with scratch.folder(beside) as private:
        written = estimator_in(private).export_saved_model(
            private,
            lambda: ServingInputReceiver(*serving_inputs(schema)),
            checkpoint_path=prefix,
        )
        written = os.fsdecode(written)
        described = checksums.sealed(_description(schema, origin, written))
        write_text(os.path.join(written, versions.DESCRIPTION), described)
        inputs = schema.joined(lambda feature: feature.example_request())
        inputs = {one.name: inputs[one.name] for one in schema.inputs()}
        warmup.write(written, inputs, Head.of(schema).example_signatures)
        return _publish(written, base)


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


def _description(schema: Schema, origin: Mapping[str, Any], version: str) -> dict[str, Any]:
    inputs = {
        one.name: {
            "dtype": one.dtype.name,
            "shape": [None, *one.shape],
            "column": one.column,
            "missing": "NaN" if one.missing is math.nan else one.missing,
        }
        for one in schema.inputs()
    }
    stored = schema.to_json()
    stored["layout"]["warnings"] = []  # they quote the training data
    for feature in stored["features"].values():
        del feature["fitted"]  # the graph has all that it needs of that
    del stored["checksums"]
    # The requests are not there yet, and a user may put in better ones.
    files = checksums.of_folder(version).items()
    return {
        "format_version": FORMAT_VERSION,
        **origin,
        "inputs": inputs,
        "schema": stored,
        "unknown_shares": {lookup.column: lookup.usual_share for lookup in schema.lookups()},
        repair.ASSETS: fitted_files.checksums(os.path.join(version, repair.ASSETS)),
        "checksums": {name: one for name, one in files if os.path.dirname(name) != repair.ASSETS},
    }


def _upload(source: str, target: str) -> None:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names]
    for path in sorted(paths, key=lambda path: os.path.basename(path) == versions.GRAPH):
        destination = os.path.join(target, os.path.relpath(path, source))
        tf.io.gfile.makedirs(os.path.dirname(destination))
        tf.io.gfile.copy(path, destination)

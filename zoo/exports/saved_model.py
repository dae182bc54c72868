"""Writes a checkpoint as a SavedModel, in a numbered folder as TF Serving expects."""

import math
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from hooks.files import write_text
from input_fns import checksums, fitted_files
from input_fns.features.feature import Input
from input_fns.schema import Schema
from input_fns.serving import cell_placeholders, serving_inputs
from zoo.bridge.estimator import Estimator, ServingInputReceiver
from zoo.exports import publishing, warmup
from zoo.heads.head import DEFAULT_SIGNATURE, RAW
from zoo.storage import repair, versions
from zoo.storage.folder import FORMAT_VERSION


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
    raw_inputs = {}

    def receiver() -> ServingInputReceiver:
        cells = cell_placeholders(schema)
        raw_inputs.update(tf.nest.map_structure(tf.compat.v1.saved_model.build_tensor_info, cells))
        return ServingInputReceiver(*serving_inputs(schema, cells))

    with publishing.workplace(base, versions.GRAPH) as private:
        written = estimator_in(private).export_saved_model(
            private, receiver, checkpoint_path=prefix
        )
        written = os.fsdecode(written)
        signatures = _add_raw_signature(written, raw_inputs)
        described = checksums.sealed(_description(schema, origin, written))
        write_text(os.path.join(written, versions.DESCRIPTION), described)
        warmup.write(written, schema, signatures)
        return publishing.publish(written, base)


def read_graph(version: str) -> Any:
    """Its `SavedModel` message."""
    return saved_model_pb2.SavedModel.FromString(pathlib.Path(version, versions.GRAPH).read_bytes())


def write_graph(version: str, saved: Any) -> None:
    pathlib.Path(version, versions.GRAPH).write_bytes(saved.SerializeToString(deterministic=True))


def _add_raw_signature(version: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    """Estimator would call it `raw:serving_default`. Returns all the signatures."""
    saved = read_graph(version)
    signatures: Mapping[str, Any] = saved.meta_graphs[0].signature_def
    if inputs:
        default = signatures[DEFAULT_SIGNATURE]
        build = tf.compat.v1.saved_model.build_signature_def
        signatures[RAW].CopyFrom(build(inputs, default.outputs, default.method_name))
        write_graph(version, saved)
    return signatures


def _described(inputs: Sequence[Input]) -> dict[str, Any]:
    return {
        one.name: {
            "dtype": one.dtype.name,
            "shape": [None, *one.shape],
            "column": one.column,
            "missing": "NaN" if one.missing is math.nan else one.missing,
        }
        for one in inputs
    }


def _description(schema: Schema, origin: Mapping[str, Any], version: str) -> dict[str, Any]:
    stored = schema.to_json()
    stored["layout"]["warnings"] = []  # they quote the training data
    for feature in stored["features"].values():
        del feature["fitted"]  # the graph has all that it needs of that
    del stored["checksums"]
    kinds = schema.layout.kinds() | {k: one.kind for k, one in schema.layout.split_columns.items()}
    # The requests are not there yet, and a user may put in better ones.
    files = checksums.of_folder(version).items()
    return {
        "format_version": FORMAT_VERSION,
        **origin,
        "inputs": _described(schema.inputs()),
        "raw_inputs": {
            name: one | {"kind": kinds.get(one["column"])}
            for name, one in _described(schema.raw_inputs()).items()
        },
        "schema": stored,
        "unknown_shares": {lookup.column: lookup.usual_share for lookup in schema.lookups()},
        repair.ASSETS: fitted_files.checksums(os.path.join(version, repair.ASSETS)),
        "checksums": {name: one for name, one in files if os.path.dirname(name) != repair.ASSETS},
    }

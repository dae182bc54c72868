"""A request that an export answers, made up from the schema: no training row is in it."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.schema import Schema
from input_fns.source import Column, Rows
from zoo.serving import rest, versions, warmup


def made_up_inputs(schema: Schema) -> dict[str, np.ndarray]:
    """A batch of one for `serving_default`."""
    modality = modality_of(schema)
    if schema["modality"] == "tensor":
        return {one.name: tf.zeros([1, *one.shape], one.dtype).numpy() for one in modality.inputs()}
    rows = Rows({column.name: _made_up(column) for column in modality.layout.inputs})
    return dict(modality.request(rows))


def write(version: str, inputs: Mapping[str, np.ndarray], *, classifies: bool) -> None:
    """Adds a batch to an export, as its example request and as its warm-up requests."""
    columns = {name: rest.to_json(name, values) for name, values in inputs.items()}
    with tf.io.gfile.GFile(os.path.join(version, versions.EXAMPLE_REQUEST), "w") as file:
        file.write(json.dumps({"instances": rest.by_row(columns)}, indent=1) + "\n")
    logs = [warmup.predict_log(rest.DEFAULT_SIGNATURE, inputs)]
    if classifies:
        first = {name: np.ravel(values[:1]) for name, values in inputs.items()}
        example = rest.as_example({name: rest.to_json(name, one) for name, one in first.items()})
        logs.append(warmup.classify_log("classification", [example]))
    warmup.write(os.path.join(version, versions.WARMUP), logs)


def _made_up(column: Column) -> Any:
    if column.kind == "number":
        return np.ones(1, np.float32)
    if column.kind == "sequence":
        return [np.ones((2, *column.shape), np.float32)]
    if column.kind == "image":
        return np.arange(0, 256, 4, dtype=np.uint8).reshape(1, 8, 8, 1)
    return np.array(["example" if column.kind == "category" else "an example text"], object)

"""The example request and the warm-up requests that an export carries."""

import json
import os
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from zoo.exports import warmup
from zoo.serving import rest
from zoo.storage import versions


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

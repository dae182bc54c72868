"""Estimator's own classes, importable on every supported TensorFlow."""

import json
import os
from collections.abc import Mapping
from typing import Any

from zoo.bridge.install import install

install()

# ruff: noqa: E402, F401
from tensorflow_estimator.python.estimator.estimator import Estimator, WarmStartSettings
from tensorflow_estimator.python.estimator.export.export import ServingInputReceiver
from tensorflow_estimator.python.estimator.export.export_output import (
    ClassificationOutput,
    ExportOutput,
    PredictOutput,
    RegressionOutput,
)
from tensorflow_estimator.python.estimator.mode_keys import ModeKeys
from tensorflow_estimator.python.estimator.model_fn import EstimatorSpec
from tensorflow_estimator.python.estimator.run_config import RunConfig
from tensorflow_estimator.python.estimator.training import EvalSpec, TrainSpec, train_and_evaluate


def run_config(
    tf_config: Mapping[str, Any] | None = None, kind: type[RunConfig] = RunConfig, **options: Any
) -> RunConfig:
    """A `RunConfig` that takes its place in a cluster from an argument.

    Estimator reads only the environment, where TF_CONFIG would also reach each evaluation.
    """
    given = os.environ.get("TF_CONFIG")
    os.environ["TF_CONFIG"] = json.dumps(tf_config or {})
    try:
        return kind(**options)
    finally:
        if given is None:
            del os.environ["TF_CONFIG"]
        else:
            os.environ["TF_CONFIG"] = given

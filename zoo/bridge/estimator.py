"""Estimator's own classes, importable on every supported TensorFlow."""

from zoo.bridge.install import install

install()

# ruff: noqa: E402
from tensorflow_estimator.python.estimator.estimator import Estimator, WarmStartSettings
from tensorflow_estimator.python.estimator.export.export import ServingInputReceiver
from tensorflow_estimator.python.estimator.export.export_output import (
    ClassificationOutput,
    ExportOutput,
    PredictOutput,
)
from tensorflow_estimator.python.estimator.mode_keys import ModeKeys
from tensorflow_estimator.python.estimator.model_fn import EstimatorSpec
from tensorflow_estimator.python.estimator.run_config import RunConfig
from tensorflow_estimator.python.estimator.training import EvalSpec, TrainSpec, train_and_evaluate

__all__ = [
    "ClassificationOutput",
    "Estimator",
    "EstimatorSpec",
    "EvalSpec",
    "ExportOutput",
    "ModeKeys",
    "PredictOutput",
    "RunConfig",
    "ServingInputReceiver",
    "TrainSpec",
    "WarmStartSettings",
    "train_and_evaluate",
]

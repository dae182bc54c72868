"""Estimator Zoo. The names in `__all__` are public, and import TensorFlow on first use."""

import importlib
from typing import Any

from zoo.base import shadowing

__version__ = "0.1.0"

_HOMES = {
    "build_train_op": "zoo.train_op",
    "make_spec": "zoo.train_op.spec",
    "HParams": "zoo.hparams",
    "register": "zoo.models",
    "fit": "zoo.train",
    "load": "zoo.api",
    "enable_estimator": "zoo.bridge.namespace",
}

__all__ = ["HParams", "build_train_op", "enable_estimator", "fit", "load", "make_spec", "register"]

shadowing.guard()


def __getattr__(name: str) -> Any:
    if name == "sklearn":  # not in `__all__`, or `import *` would hide scikit-learn itself
        return importlib.import_module("zoo.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)

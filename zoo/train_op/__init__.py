"""The shared train-op builder. `hparams` imports no TensorFlow, so the builder loads lazily."""

import importlib
from typing import Any

__all__ = ["build_train_op"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.builder"), name)

"""`zoo.enable_estimator`: puts `tf.estimator` back, for scripts that were written against it."""

import functools
import importlib
import os
import sys
import types
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.bridge import install, public_names

_V1 = "tensorflow.compat.v1"
_ESTIMATOR = "tensorflow_estimator.python.estimator"


def enable_estimator() -> None:
    """Supplies `tf.estimator` and `tf.compat.v1.estimator`. On TensorFlow 2.15 it does nothing."""
    install.install()
    if tf.__version__.startswith(f"{install.NATIVE}.") or "tensorflow.estimator" in sys.modules:
        return
    v1_roots, v2_roots = _copies("v1"), [tf, *_copies("v2")]
    v1_homes = [*v1_roots, sys.modules["tensorflow_estimator"]]
    _attach(_namespace(f"{_V1}.estimator", public_names.V1), "estimator", v1_homes)
    _attach(_namespace("tensorflow.estimator", public_names.V2), "estimator", v2_roots)
    # With this set, TensorFlow takes these from the user's tf-keras.
    if os.environ.get("TF_USE_LEGACY_KERAS") not in ("true", "True", "1"):
        layers = _refusing(f"{_V1}.layers", public_names.LAYERS)
        _attach(layers, "layers", v1_roots)
        cells = _refusing(f"{_V1}.nn.rnn_cell", public_names.CELLS)
        _attach(
            cells,
            "rnn_cell",
            [*(root.nn for root in v1_roots), importlib.import_module(f"{_V1}.nn")],
        )


def _copies(version: str) -> list[Any]:
    """Every module that a script may know as `tf.compat.v1`, or as `tf.compat.v2`.

    The first `import tensorflow.compat.v1` makes a second copy, and each has a `compat` of its own.
    """
    before = getattr(tf.compat, version)
    imported = {name: importlib.import_module(f"tensorflow.compat.{name}") for name in ("v1", "v2")}
    return [before, imported[version], *(getattr(one.compat, version) for one in imported.values())]


def _namespace(name: str, members: Mapping[str, Any]) -> types.ModuleType:
    module = _package(name)
    reasons = {}
    for key, member in members.items():
        if isinstance(member, public_names.Gone) and member.is_module:
            setattr(module, key, _refusing(f"{name}.{key}", member))
        elif isinstance(member, public_names.Gone):
            reasons[key] = member
        elif isinstance(member, Mapping):
            setattr(module, key, _namespace(f"{name}.{key}", member))
        else:
            home, _, attribute = member.rpartition(".")
            setattr(
                module, key, getattr(importlib.import_module(f"{_ESTIMATOR}.{home}"), attribute)
            )
    vars(module)["__getattr__"] = functools.partial(_refuse, name, reasons.get)
    return module


def _refusing(name: str, gone: public_names.Gone) -> types.ModuleType:
    module = _package(name)
    vars(module)["__getattr__"] = functools.partial(_refuse, name, lambda _: gone)
    return module


def _package(name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__path__ = []
    return module


def _refuse(module: str, reason_for: Any, name: str) -> None:
    gone = None if name.startswith("_") else reason_for(name)
    if gone is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    # Not an AttributeError: `from ... import` would replace that with a message of its own.
    raise ZooError(
        f"{module.replace('tensorflow', 'tf', 1)}.{name} cannot work on TensorFlow "
        f"{install.BRIDGED}: {gone.reason}; {gone.instead}, or run the script on TensorFlow "
        f"{install.NATIVE}"
    )


def _attach(module: types.ModuleType, name: str, parents: list[Any]) -> None:
    """As an attribute of each parent, and for `import` statements."""
    for parent in parents:
        setattr(parent, name, module)
        _register(module, f"{parent.__name__.replace('._api.v2', '')}.{name}")


def _register(module: types.ModuleType, name: str) -> None:
    sys.modules[name] = module
    for key, member in list(vars(module).items()):
        if isinstance(member, types.ModuleType):
            _register(member, f"{name}.{key}")

"""Puts back what `tensorflow-estimator` 2.15 needs from TensorFlow."""

import builtins
import functools
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.bridge import imports, keras2, keras3, tpu_stand_ins

NATIVE = "2.15"
BRIDGED = "2.22"
ESTIMATOR = "tensorflow_estimator.python.estimator"


def is_native() -> bool:
    return str(tf.__version__).startswith(f"{NATIVE}.")


def install() -> None:
    """Makes `tensorflow_estimator.python.estimator.*` importable. Does nothing on 2.15."""
    if is_native():
        return
    if not tf.__version__.startswith(f"{BRIDGED}."):
        raise ZooError(
            f"TensorFlow {tf.__version__} is installed, and Estimator Zoo is tested on {BRIDGED} "
            f"and {NATIVE} only: run pip install 'tensorflow=={BRIDGED}.*'"
        )
    _install_once()


def require_tpu_estimator() -> None:
    if not is_native():
        raise ZooError(
            f"--strategy=tpu needs TensorFlow {NATIVE}, and this is {tf.__version__}: parts of "
            "TensorFlow that TPUEstimator uses have been removed; install '.[tf215]'"
        )


@functools.cache
def _install_once() -> None:
    _restore_export_names()
    _supply_estimator_training()
    tpu_stand_ins.supply()
    _register_bare_package()
    _give_estimator_keras2()
    imports.after_import(f"{ESTIMATOR}.estimator", keras3.check_each_model_fn)


def _restore_export_names() -> None:
    from tensorflow.python.util import tf_export

    tf_export.ESTIMATOR_API_NAME = "estimator"
    for table, suffix, version in (("API_ATTRS", "", "v2"), ("API_ATTRS_V1", "_v1", "v1")):
        names, reader = f"_estimator_api_names{suffix}", f"get_{version}_names"
        attributes = tf_export._Attributes(names, f"_estimator_api_constants{suffix}")
        getattr(tf_export, table)["estimator"] = attributes
        setattr(tf_export, reader, functools.partial(_names_of, getattr(tf_export, reader), names))


def _names_of(others: Callable[[Any], list[str]], attribute: str, symbol: Any) -> list[str]:
    return [*others(symbol), *getattr(symbol, "__dict__", {}).get(attribute, ())]


def _supply_estimator_training() -> None:
    from zoo.bridge import coordinator

    package = importlib.import_module("tensorflow.python.distribute")
    sys.modules[f"{package.__name__}.estimator_training"] = coordinator
    vars(package)["estimator_training"] = coordinator


def _register_bare_package() -> None:
    """The package's own `__init__` imports the canned estimators and Keras, which is slow."""
    name = "tensorflow_estimator"
    installed = importlib.util.find_spec(name)
    if installed is None:
        raise ZooError("tensorflow-estimator is missing: run pip install tensorflow-estimator")
    bare = importlib.machinery.ModuleSpec(name, loader=None, is_package=True)
    bare.submodule_search_locations = installed.submodule_search_locations
    sys.modules[name] = importlib.util.module_from_spec(bare)


def _give_estimator_keras2() -> None:
    """In Estimator's own modules, `import tensorflow` gives a TensorFlow 2 with Keras 2.

    A program's `tf` may have Keras 3, or be TensorFlow 1.
    """
    view = keras2.tensorflow_with_keras2()

    def import_(name: str, *rest: Any) -> Any:
        return view if name == "tensorflow" else builtins.__import__(name, *rest)

    own_builtins = {**vars(builtins), "__import__": import_}
    imports.before_import(
        rf"{ESTIMATOR}\..+", lambda module: vars(module).update(__builtins__=own_builtins)
    )
    imports.after_import(f"{ESTIMATOR}.model_fn", keras2.put_off_for_metrics)

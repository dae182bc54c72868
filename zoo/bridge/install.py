"""Puts back the three things that `tensorflow-estimator` 2.15 needs from TensorFlow."""

import importlib
import importlib.machinery
import importlib.util
import sys

import tensorflow as tf

from zoo.base.errors import ZooError

NATIVE = "2.15"
BRIDGED = "2.22"


def install() -> None:
    """Makes `tensorflow_estimator.python.estimator.*` importable. Does nothing on 2.15."""
    version = ".".join(tf.__version__.split(".")[:2])
    if version == NATIVE:
        return
    if version != BRIDGED:
        raise ZooError(
            f"TensorFlow {tf.__version__} is installed, and Estimator Zoo is tested on {BRIDGED} "
            f"and {NATIVE} only: run pip install 'tensorflow=={BRIDGED}.*'"
        )
    _restore_export_names()
    _supply_estimator_training()
    _register_bare_package()


def require_tpu_estimator() -> None:
    if not tf.__version__.startswith(f"{NATIVE}."):
        raise ZooError(
            f"--strategy=tpu needs TensorFlow {NATIVE}, and this is {tf.__version__}: parts of "
            "TensorFlow that TPUEstimator uses have been removed; install '.[tf215]'"
        )


def _restore_export_names() -> None:
    from tensorflow.python.util import tf_export

    tf_export.ESTIMATOR_API_NAME = "estimator"
    for table, suffix in ((tf_export.API_ATTRS, ""), (tf_export.API_ATTRS_V1, "_v1")):
        table["estimator"] = tf_export._Attributes(
            f"_estimator_api_names{suffix}", f"_estimator_api_constants{suffix}"
        )


def _supply_estimator_training() -> None:
    from zoo.bridge import coordinator

    package = importlib.import_module("tensorflow.python.distribute")
    sys.modules[f"{package.__name__}.estimator_training"] = coordinator
    vars(package)["estimator_training"] = coordinator


def _register_bare_package() -> None:
    """The package's own `__init__` imports the canned estimators, which need Keras 2."""
    name = "tensorflow_estimator"
    if name in sys.modules:
        return
    installed = importlib.util.find_spec(name)
    if installed is None:
        raise ZooError("tensorflow-estimator is missing: run pip install tensorflow-estimator")
    bare = importlib.machinery.ModuleSpec(name, loader=None, is_package=True)
    bare.submodule_search_locations = installed.submodule_search_locations
    sys.modules[name] = importlib.util.module_from_spec(bare)

"""Where TensorFlow 2.15 had Keras 2, and where the `tf-keras` package has it today."""

import logging
import os
import sys
import types
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.util.lazy_loader import LazyLoader

from zoo.bridge import imports, roots

_V1, _V2 = "tf_keras.api._v1.keras", "tf_keras.api._v2.keras"
_V1_KERAS = {"keras": _V1}
_V1_LAYERS = {"layers": f"{_V1}.__internal__.legacy.layers"}
_V1_CELLS = {"rnn_cell": f"{_V1}.__internal__.legacy.rnn_cell"}
_V2_KERAS = {
    "keras": _V2,
    **{name: f"{_V2}.{name}" for name in ("initializers", "losses", "metrics", "optimizers")},
}

_log = logging.getLogger(__name__)


def supply_v1_layers() -> None:
    """`tf.compat.v1.layers` and `rnn_cell`, which Keras 3 lacks, so no program loses anything."""
    for root in roots.of("v1"):
        roots.attach(root, _V1_LAYERS)
        roots.attach(root.nn, _V1_CELLS)
    # TensorFlow's private `layers` looks for batch normalisation there.
    imports.rename("tf_keras.legacy_tf_layers", "tf_keras.src.legacy_tf_layers")


def is_asked_for() -> bool:
    return os.environ.get("TF_USE_LEGACY_KERAS") in ("true", "True", "1")


def switch() -> None:
    """Makes `tf.keras` Keras 2, even if it has been used as Keras 3."""
    was_switched = is_asked_for()
    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # libraries such as tensorflow-hub read this too
    for version, targets in (("v1", _V1_KERAS), ("v2", _V2_KERAS)):
        for root in roots.of(version):
            roots.attach(root, targets)
    earlier = [] if was_switched else roots.imported_under("keras")
    for name in earlier:
        del sys.modules[name]
    if earlier:
        _log.warning(
            "What was imported from tensorflow.keras before enable_estimator(keras2=True) is still "
            "Keras 3; move the call above those imports"
        )
    roots.make_importable(*_V2_KERAS)


def tensorflow_with_keras2() -> imports.View:
    def view(module: Any, targets: Mapping[str, str], **more: Any) -> imports.View:
        result = imports.View(module, more)
        vars(result).update({n: LazyLoader(n, vars(result), t) for n, t in targets.items()})
        return result

    v1 = view(tf.compat.v1, {**_V1_KERAS, **_V1_LAYERS})
    compat = imports.View(tf.compat, {"v1": v1, "v2": view(tf.compat.v2, _V2_KERAS)})
    return view(tf, _V2_KERAS, compat=compat)


def put_off_for_metrics(model_fn_module: Any) -> None:
    """`EstimatorSpec` would import Keras and SciPy only to ask whether each metric is Keras's."""
    view = model_fn_module.tf

    class AsksKerasIfLoaded(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return "tf_keras" in sys.modules and isinstance(value, view.keras.metrics.Metric)

    metrics = types.SimpleNamespace(Metric=AsksKerasIfLoaded("Metric", (), {}))
    model_fn_module.tf = imports.View(view, {"keras": types.SimpleNamespace(metrics=metrics)})

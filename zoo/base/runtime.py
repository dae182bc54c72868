"""Imports TensorFlow the way that the commands want it: with oneDNN, and without its noise.

It also spares a command's process the work that Python would waste on so large a library.
"""

import atexit
import contextlib
import gc
import importlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any


def import_tensorflow(verbose: bool = False) -> None:
    # TensorFlow reads these once, while it loads.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all of a GPU's memory
    if verbose:
        import tensorflow as tf

        tf.get_logger().setLevel(logging.INFO)
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for category in (DeprecationWarning, FutureWarning):
        warnings.filterwarnings("ignore", category=category)
    warnings.filterwarnings("ignore", "To make it possible to preserve tf.data options")
    if "tensorflow" not in sys.modules:
        with _stderr_held_back(), _keras_put_off():
            importlib.import_module("tensorflow")
    import tensorflow as tf
    from absl import logging as absl_logging

    tf.get_logger().setLevel(logging.CRITICAL)
    absl_logging.set_verbosity(absl_logging.FATAL)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def import_arrow_without_pandas() -> None:
    """Arrow imports pandas if it can, to see whether its first array comes from there."""
    import pyarrow as pa

    class NoPandas:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    finder: Any = NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


@contextlib.contextmanager
def kept_for_good() -> Iterator[None]:
    """The garbage collector never searches what is loaded meanwhile, and runs less often after."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000, 2, 2)  # a module or a graph is many objects, and no garbage
        gc.enable()


def skip_teardown() -> None:
    """At exit, threads end and handlers run as usual, but objects are not freed one by one."""

    def exit_now() -> None:
        atexit.unregister(exit_now)
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)

    atexit.register(exit_now)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Hides all that libraries print or log meanwhile, unless TensorFlow's log is wanted."""
    if logging.getLogger("tensorflow").isEnabledFor(logging.INFO):
        yield
        return
    with warnings.catch_warnings(), _stderr_held_back(()), contextlib.redirect_stdout(None):
        warnings.simplefilter("ignore")
        logging.disable()
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)


@contextlib.contextmanager
def _stderr_held_back(unless: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Hides what C++ prints whatever its log level, but shows it after such an error."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except unless:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


@contextlib.contextmanager
def _keras_put_off() -> Iterator[None]:
    """TensorFlow imports Keras if it can, which takes seconds. `tf.keras` still loads on use."""
    if "keras" in sys.modules:
        yield
        return
    sys.modules["keras"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["keras"]

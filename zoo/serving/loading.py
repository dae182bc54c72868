"""`zoo.load`."""

import contextlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from zoo.base import runtime

if TYPE_CHECKING:
    from zoo.run.run import Weights, Which
    from zoo.serving.predictor import Predictor

_loading = threading.Lock()


def load(
    path: str | os.PathLike[str], *, checkpoint: "Which" = "best", weights: "Weights" = "averaged"
) -> "Predictor":
    """Loads a run folder, its `export/` folder or one version in that, for `predict(rows)`."""
    with _loading, _quiet_tensorflow():
        from zoo.serving.predictor import Predictor

        return Predictor.open(os.fsdecode(path), checkpoint, weights)


@contextlib.contextmanager
def _quiet_tensorflow() -> Iterator[None]:
    """Afterwards the program's loggers and warning filters are as it had them."""
    from absl import logging as absl_logging

    levels = {one: one.level for one in map(logging.getLogger, ("", "tensorflow", "absl"))}
    verbosity = absl_logging.get_verbosity()
    try:
        with warnings.catch_warnings():
            if "tensorflow" not in sys.modules:
                runtime.import_tensorflow()
            for category in (DeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            logging.getLogger("tensorflow").setLevel(logging.ERROR)
            yield
    finally:
        absl_logging.set_verbosity(verbosity)
        for logger, level in levels.items():
            logger.setLevel(level)

"""What each command does, as a function. Only `load` is public.

Importing this does not import TensorFlow, and a function imports only what it needs.
"""

import contextlib
import dataclasses
import logging
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from input_fns.sources import STDIN, open_labelled, open_source
from input_fns.sources.source import ReaderOptions
from zoo import models
from zoo.base import runtime
from zoo.base.errors import ZooError

if TYPE_CHECKING:
    from zoo.distribution.placement import Placement
    from zoo.heads.head import Head, Json
    from zoo.run.request import TrainRequest
    from zoo.run.training import Outcome
    from zoo.serving.predictor import Answer, Predictor
    from zoo.storage.checkpoints import Weights, Which

_loading = threading.Lock()


def train(request: "TrainRequest", placement: "Placement | None" = None) -> "Outcome | None":
    """None in a cluster's other roles, which leave the outcome to the chief."""
    from zoo.run import training

    if placement is None:
        return training.train(request)
    from zoo.distribution import roles

    return roles.play(request, placement)


def evaluate(
    model_dir: str, data: str, options: ReaderOptions, which: "Which", weights: "Weights"
) -> tuple["Json", "Head"]:
    """The metrics, and the head that can explain them."""
    from input_fns.prepare import cache_evaluation
    from zoo.run.run import Run

    run = Run(model_dir)
    options = _for_later_data(run.config, options)
    opened = open_labelled(data, options, run.model.columns(options), "test")
    with run.snapshot(which) as checkpoint:
        examples = cache_evaluation(opened, run.schema)
        return run.evaluate(examples, checkpoint.prefix, weights), run.head


def export(model_dir: str, which: "Which", weights: "Weights", base: str | None) -> str:
    from zoo.run.run import Run

    run = Run(model_dir)
    with run.snapshot(which) as checkpoint:
        return run.export(checkpoint, weights, base)


def load(
    path: str | os.PathLike[str], *, checkpoint: "Which" = "best", weights: "Weights" = "averaged"
) -> "Predictor":
    """Loads a run folder, its `export/` folder or one version in that, for `predict(rows)`."""
    with _loading, _quiet_tensorflow():
        return predictor_of(os.fsdecode(path), checkpoint, weights)


def predictor_of(path: str, which: "Which", weights: "Weights") -> "Predictor":
    from zoo.serving.predictor import Predictor

    with export_of(path, which, weights) as version:
        return Predictor(version)


def predict(
    predictor: "Predictor",
    data: str,
    options: ReaderOptions,
    answer: "Answer | None",
    path: str | None,
) -> Iterator[list["Json"]]:
    """Batches of answers for files. `path` is where they are to go, which is checked first."""
    from zoo.serving import output

    described = predictor.description
    options = _for_later_data(described, options)
    wanted = models.get(described["model"], described["user_module"]).columns(options)
    if path is not None:
        # Images are never in such a file, but stdin's list of their paths may be.
        output.check(path, data, reads_tables="image" not in wanted.kinds or data == STDIN)
    return predictor.predict_source(open_source(data, options, wanted, "test"), answer)


@contextlib.contextmanager
def export_of(path: str, which: "Which", weights: "Weights") -> Iterator[str]:
    """A version's folder. If a run has no export of these weights, it is a temporary one."""
    from zoo.storage import versions

    if which not in ("best", "latest") or weights not in ("averaged", "raw"):
        raise ZooError("checkpoint must be 'best' or 'latest', and weights 'averaged' or 'raw'")
    if version := versions.named_by(path):
        if (which, weights) != ("best", "averaged"):
            raise ZooError(
                f"{path}: is an export, which has one set of weights; name the run folder to "
                "choose a checkpoint or its raw weights"
            )
        yield version
        return
    from zoo.run.run import Run  # only a run folder needs Estimator

    run = Run(path)
    if found := run.find_export(run.step_of(which), weights):
        yield found
        return
    with run.snapshot(which) as checkpoint, tempfile.TemporaryDirectory() as scratch:
        found = run.find_export(checkpoint.step, weights)
        yield found or run.export(checkpoint, weights, scratch)


def _for_later_data(stored: Mapping[str, Any], given: ReaderOptions) -> ReaderOptions:
    """Adds the run's reader flags that say what data means; readers remember a file's form."""
    trained_with = stored["reader_options"]
    return dataclasses.replace(
        given,
        label_map={**trained_with["label_map"], **given.label_map},
        tfds_data_dir=given.tfds_data_dir or trained_with["tfds_data_dir"],
    )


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

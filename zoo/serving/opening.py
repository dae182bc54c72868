"""Finds the export that a path means: a run folder, `export/` or `export/N`."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from zoo.base.errors import ZooError
from zoo.storage import versions

if TYPE_CHECKING:
    from zoo.run.run import Weights, Which


@contextlib.contextmanager
def export_of(path: str, which: "Which" = "best", weights: "Weights" = "averaged") -> Iterator[str]:
    """A version's folder. If a run has no export of these weights, it is a temporary one."""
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
    # Only a run folder needs Estimator and the model's code.
    from zoo.exports import saved_model
    from zoo.run.run import Run

    run = Run(path)
    if found := saved_model.find(run, run.step_of(which), weights):
        yield found
        return
    with run.snapshot(which) as checkpoint, tempfile.TemporaryDirectory() as scratch:
        found = saved_model.find(run, checkpoint.step, weights)
        yield found or saved_model.export(run, checkpoint, weights, scratch)

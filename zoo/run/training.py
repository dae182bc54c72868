"""One `zoo.train`, from the user's data to the export and the report."""

import concurrent.futures
import contextlib
import dataclasses
import itertools
import logging
import os
from collections.abc import Iterator
from typing import Any

from input_fns.sources import LabelledData
from zoo import reporting
from zoo.base import standby
from zoo.run import assessment, cross_validation, time_limit
from zoo.run.assessment import Evidence
from zoo.run.cached_feed import open_training_data
from zoo.run.optimisation import Trained, Trainer, Watchers, optimise
from zoo.run.preparation import Prepared, as_it_began, set_up
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage.folder import FOLDS, MISTAKES, RunFolder

_SECONDS_TO_ASSESS = 3.0  # besides two passes over the validation data

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    model_dir: str
    data: str
    metrics: dict[str, Any]  # of the best checkpoint, on the validation data or out of fold
    baselines: dict[str, Any]  # by label column
    export: str
    report: str
    folds: dict[str, Any]  # what folds.json holds, if the run has one


def train(request: TrainRequest, trainer: Trainer | None = None) -> Outcome:
    request = as_it_began(request, request.model_dir)
    data = open_training_data(request)
    default = os.path.join("runs", f"{request.model}-{data.source.name}")
    default += f"-{request.folds}-folds" if request.folds else ""
    with _folder(request, default) as folder, folder.locked():
        return train_in(folder, request, data, trainer or Trainer())


def train_in(
    folder: RunFolder, request: TrainRequest, data: LabelledData, trainer: Trainer
) -> Outcome:
    """The caller holds the folder's lock."""
    prepared = set_up(request, data, folder)
    if request.folds:
        with cross_validation.trained(request, data, prepared, trainer) as (trained, evidence):
            return _conclude(request, data, prepared.run, trained, evidence)
    prepared = time_limit.fitted(request, prepared)
    trained = optimise(request, prepared, trainer, Watchers.of(request, prepared))
    return finish(request, data, prepared, trained)


def finish(
    request: TrainRequest, data: LabelledData, prepared: Prepared, trained: Trained
) -> Outcome:
    """Exports, assesses and reports on a run that has taken its steps."""
    evidence = Evidence(prepared.run, prepared.feed, prepared.run.checkpoint("best"), trained.best)
    return _conclude(request, data, prepared.run, trained, evidence)


def _conclude(
    request: TrainRequest, data: LabelledData, run: Run, trained: Trained, evidence: Evidence | None
) -> Outcome:
    folder = run.folder
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        # The thread only waits for the standby process, which draws on another core.
        drawing = pool.submit(reporting.draw_training, folder) if standby.is_running() else None
        export, baselines = _export_and_assess(request, run, trained, evidence)
    report = reporting.write_report(folder.root, drawing.result() if drawing else ())
    folds = folder.read_record(FOLDS)
    return Outcome(folder.root, data.spec, trained.best, baselines, export, report, folds)


def _export_and_assess(
    request: TrainRequest, run: Run, trained: Trained, evidence: Evidence | None
) -> tuple[str, dict[str, Any]]:
    folder, checkpoint, limit = run.folder, run.checkpoint("best"), request.time_limit
    export = run.find_export(checkpoint.step) or run.export(checkpoint)
    if evidence and limit and limit.left() < _SECONDS_TO_ASSESS + 2 * trained.evaluation_seconds:
        _log.warning("no time is left for the baselines and the mistakes, so the report lacks them")
        evidence = None
    if evidence and (found := evidence.mistakes()) is not None:
        folder.write_json(MISTAKES, found)
    targets = assessment.assess(folder, checkpoint.step, evidence, export)
    return export, {one["column"]: one["baselines"] for one in targets if one["baselines"]}


@contextlib.contextmanager
def _folder(request: TrainRequest, default: str) -> Iterator[RunFolder]:
    if request.model_dir or not request.is_always_new:
        yield RunFolder(request.model_dir or default)
        return
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            os.makedirs(path := f"{default}-{number}")  # which claims it against other processes
            break
    try:
        yield RunFolder(path)
    finally:
        with contextlib.suppress(OSError):
            os.removedirs(path)  # if the run never started

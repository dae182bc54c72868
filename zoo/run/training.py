"""One `zoo.train`, from the user's data to the export and the report."""

import contextlib
import dataclasses
import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

import hooks
from input_fns.batches import InputFn
from zoo import reporting
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator
from zoo.kernels import library
from zoo.run import assessment, cpu_settings, gpus
from zoo.run.feed import open_training_data
from zoo.run.loop import Listener, Loop
from zoo.run.preparation import Prepared, as_it_began, set_up
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.stopping import Stopped, StopRequest
from zoo.run.warm_start import WarmStartHook
from zoo.storage.folder import MISTAKES, RunFolder

Hook: TypeAlias = tf.compat.v1.train.SessionRunHook

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    model_dir: str
    data: str
    metrics: dict[str, Any]  # of the best checkpoint, on the validation data
    baselines: dict[str, Any]  # by label column
    export: str
    report: str


class Trainer:
    """Takes a run's steps on one device. zoo.distribution has the other ways."""

    def name_devices(self) -> None:
        gpus.announce()

    def make_loop(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> Loop:
        return Loop(prepared, on_evaluation, stop)

    def take_steps(self, prepared: Prepared, loop: Loop, run_hooks: Sequence[Hook]) -> None:
        run_steps(prepared, loop.step, [*run_hooks, loop])


def train(request: TrainRequest, trainer: Trainer | None = None) -> Outcome:
    request = as_it_began(request, request.model_dir)
    data = open_training_data(request)
    default = os.path.join("runs", f"{request.model}-{data.source.name}")
    with _folder(request, default) as folder, folder.locked():
        prepared = set_up(request, data, folder)
        best = _optimise(request, prepared, trainer or Trainer())
        run = prepared.run
        checkpoint = run.checkpoint("best")
        if (found := run.mistakes(prepared.feed.validation, checkpoint)) is not None:
            folder.write_json(MISTAKES, found)
        export = run.find_export(checkpoint.step) or run.export(checkpoint)
        targets = assessment.assess(run, prepared.feed, checkpoint, best, export)
        baselines = {one["column"]: one["baselines"] for one in targets if one["baselines"]}
        report = reporting.write_report(folder.root)
        return Outcome(folder.root, data.spec, best, baselines, export, report)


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


def default_monitors(request: TrainRequest, prepared: Prepared) -> hooks.Monitors:
    run = prepared.run
    return hooks.Monitors(
        run.folder.root,
        batch_size=run.hparams.batch_size,
        total_steps=prepared.plan.train_steps,
        hparams=run.config["hparams"],
        summary_every=request.summary_every,
        histogram_every=request.histogram_every,
        profile_steps=request.profile_steps,
    )


def starting_hooks(run: Run, step: int) -> list[Hook]:
    """For each process that gives the variables their first values."""
    donor = run.config["warm_start_from"] if step == 0 else None
    return [WarmStartHook(Run(donor), run)] if donor else []


def run_steps(prepared: Prepared, step: int, run_hooks: Sequence[Hook], **placement: Any) -> None:
    """Trains from `step`, where the folder's checkpoint stands, until a hook stops it."""
    run = prepared.run
    if not placement and run.hparams.precision == "float32" and library.is_usable():
        placement = {"session_config": run.session_beside_kernels()}
    estimator = run.estimator(run.folder.root, fused_kernels=True, **placement)
    fit(estimator, prepared.feed.input_fn(run, step), run_hooks)


def fit(estimator: Estimator, input_fn: InputFn, run_hooks: Sequence[Hook]) -> None:
    cpu_settings.keep_freed_memory()
    estimator.train(input_fn, list(run_hooks))


def _optimise(request: TrainRequest, prepared: Prepared, trainer: Trainer) -> dict[str, Any]:
    """Takes the steps that are left, and returns the best evaluation."""
    run, plan = prepared.run, prepared.plan
    monitors = default_monitors(request, prepared)
    stop = StopRequest()
    loop = trainer.make_loop(prepared, monitors.record_evaluation, stop)
    loop.recover()
    if loop.has_reached_its_steps:
        _log.info(
            "%s has already reached step %s; ask for more --train_steps or --epochs to go on.",
            run.folder.root,
            f"{loop.step:,}",
        )
    elif not loop.is_out_of_patience:
        _announce(prepared, loop.step)
        trainer.name_devices()
        with stop.listening():
            trainer.take_steps(prepared, loop, [*starting_hooks(run, loop.step), *monitors.hooks])
        if not loop.has_stopped:
            raise ZooError(
                f"{run.folder.root}: a read or write failed at step {loop.step:,}; free some space "
                "if the disk is full, and run the same command again"
            )
        if stop.signal_number is not None:
            raise Stopped(stop.signal_number, loop.step, run.folder.root)
    loop.scorer.close()
    if loop.is_out_of_patience and not loop.has_reached_its_steps:
        _log.info(
            "Stopped early at step %s: %s has not improved in %d evaluations (--patience).",
            f"{loop.step:,}",
            loop.history.metric,
            plan.patience,
        )
    if loop.history.best is None:
        raise ZooError(
            f"{run.folder.root}: no checkpoint has a finite validation loss; train in a new "
            "--model_dir with a lower learning_rate"
        )
    return loop.history.best


def _announce(prepared: Prepared, step: int) -> None:
    run = prepared.run
    _log.info(
        "%s %s in %s%s: %s steps, on %s examples with %s more for validation.",
        "Resuming" if step else "Training",
        run.config["model"],
        run.folder.root,
        f" from step {step:,}" if step else "",
        f"{prepared.plan.train_steps:,}",
        f"{prepared.feed.training.examples:,}",
        f"{prepared.feed.validation.shards.examples:,}",
    )

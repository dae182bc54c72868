"""One `zoo.train`, from the user's data to the export and the report."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

import hooks
from input_fns.batches import training_input_fn
from zoo import reporting
from zoo.errors import ZooError
from zoo.run.folder import MISTAKES, RunFolder
from zoo.run.loop import Loop
from zoo.run.preparation import Prepared, open_training_data, set_up
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.stopping import Stopped, StopRequest
from zoo.run.warm_start import WarmStartHook
from zoo.serving import exporting

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    model_dir: str
    data: str
    metrics: dict[str, Any]  # of the best checkpoint, on the validation data
    export: str
    report: str


def train(request: TrainRequest) -> Outcome:
    data = open_training_data(request)
    default = os.path.join("runs", f"{request.model}-{data.source.name}")
    folder = RunFolder(request.model_dir or default)
    with folder.locked():
        prepared = set_up(request, data, folder)
        best = _optimise(request, prepared)
        run = prepared.run
        checkpoint = run.checkpoint("best")
        export = exporting.find(run, checkpoint)
        if export is None or not folder.has(MISTAKES):
            found = run.mistakes(prepared.validation, checkpoint.prefix)
            if found is not None:
                folder.write_json(MISTAKES, found)
        export = export or exporting.export(run, checkpoint)
        return Outcome(folder.root, data.spec, best, export, reporting.write_report(folder.root))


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


def run_steps(
    prepared: Prepared, step: int, run_hooks: Sequence[tf.compat.v1.train.SessionRunHook]
) -> None:
    """Trains from `step`, where the folder's checkpoint stands, until a hook stops it."""
    run, hparams = prepared.run, prepared.run.hparams
    input_fn = training_input_fn(
        prepared.training,
        run.schema,
        batch_size=hparams.batch_size,
        seed=run.config["seed"],
        shuffle=hparams.shuffle,
        start=step * hparams.batch_size * hparams.accumulate_steps,
    )
    run.estimator(run.folder.root).train(input_fn, hooks=list(run_hooks))


def _optimise(request: TrainRequest, prepared: Prepared) -> dict[str, Any]:
    """Takes the steps that are left, and returns the best evaluation."""
    run, plan = prepared.run, prepared.plan
    monitors = default_monitors(request, prepared)
    stop = StopRequest()
    loop = Loop(prepared, monitors.record_evaluation, stop)
    loop.recover()
    if loop.has_reached_its_steps:
        _log.info(
            "%s has already reached step %s; ask for more --train_steps or --epochs to go on.",
            run.folder.root,
            f"{loop.step:,}",
        )
    elif not loop.is_out_of_patience:
        _announce(prepared, loop.step)
        donor = run.config["warm_start_from"] if loop.step == 0 else None
        first = [WarmStartHook(Run(donor), run)] if donor else []
        with stop.listening():
            run_steps(prepared, loop.step, [*first, *monitors.hooks, loop])
        if not loop.has_stopped:
            raise ZooError(
                f"{run.folder.root}: a read or write failed at step {loop.step:,}; free some space "
                "if the disk is full, and run the same command again"
            )
        if stop.signal_number is not None:
            raise Stopped(stop.signal_number, loop.step)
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
        f"{prepared.training.examples:,}",
        f"{prepared.validation.shards.examples:,}",
    )

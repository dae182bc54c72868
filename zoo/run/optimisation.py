"""Takes the steps of a run that has been set up."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import hooks
from zoo.base.errors import ZooError
from zoo.bridge.session import RememberedSteps
from zoo.kernels import library
from zoo.run import gpus
from zoo.run.feed import Hook as Hook
from zoo.run.loop import Listener, Loop
from zoo.run.preparation import Prepared
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.stopping import Stopped, StopRequest
from zoo.run.training_session import session_beside_kernels, training_estimator
from zoo.run.warm_start import WarmStartHook

_SECONDS_TO_ASSESS_AND_REPORT = 5.0

_log = logging.getLogger(__name__)


class Abandon(Exception):
    """A listener raises it at an evaluation, to give the run up."""


@dataclasses.dataclass(frozen=True)
class Trained:
    best: dict[str, Any]  # the evaluation of the best checkpoint
    start_seconds: float = 0.0
    evaluation_seconds: float = 0.0
    is_out_of_time: bool = False

    @property
    def seconds_to_finish(self) -> float:
        return seconds_to_finish(self.start_seconds, self.evaluation_seconds)


def seconds_to_finish(start: float, evaluation: float) -> float:
    """For the export, the assessment and the report, from the times to start and to evaluate."""
    return 1.5 * start + 2 * evaluation + _SECONDS_TO_ASSESS_AND_REPORT


@dataclasses.dataclass(frozen=True)
class Watchers:
    run_hooks: Sequence[Hook] = ()
    on_evaluation: Listener = lambda step, scores: None

    @classmethod
    def of(cls, request: TrainRequest, prepared: Prepared) -> "Watchers":
        """All the hooks."""
        monitors = default_monitors(request, prepared)
        return cls(monitors.hooks, monitors.record_evaluation)


class Trainer:
    """Takes a run's steps on one device. zoo.distribution has the other ways."""

    def name_devices(self) -> None:
        gpus.announce()

    def make_loop(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> Loop:
        return Loop(prepared, on_evaluation, stop)

    def take_steps(self, prepared: Prepared, loop: Loop, run_hooks: Sequence[Hook]) -> None:
        run_steps(prepared, loop.step, [*run_hooks, loop])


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
    if not placement and library.is_usable():
        placement = {"session_config": session_beside_kernels(run)}
    estimator = training_estimator(run, **placement)
    prepared.feed.fit(estimator, run, step, [*run_hooks, RememberedSteps()])


def optimise(
    request: TrainRequest, prepared: Prepared, trainer: Trainer, watchers: Watchers
) -> Trained:
    """Takes the steps that are left."""
    # The tasks of a cluster stop only by agreement, so there the plan alone keeps the limit.
    stop = StopRequest(request.time_limit if request.is_on_one_machine else None)
    loop = trainer.make_loop(prepared, watchers.on_evaluation, stop)
    with contextlib.closing(loop.scorer):
        loop.recover()
        _take_steps(prepared, trainer, watchers, loop, stop)
    if loop.is_out_of_patience and not loop.has_reached_its_steps:
        _log.info(
            "Stopped early at step %s: %s has not improved in %d evaluations (--patience).",
            f"{loop.step:,}",
            loop.history.metric,
            prepared.plan.patience,
        )
    elif loop.is_out_of_time:
        _log.warning(
            "--time_limit ended training at step %s of %s; the same command takes the rest",
            *(f"{step:,}" for step in (loop.step, prepared.plan.train_steps)),
        )
    if loop.history.best is None:
        raise ZooError(
            f"{prepared.run.folder.root}: no checkpoint has a finite validation loss; train in a "
            "new --model_dir with a lower learning_rate"
        )
    return Trained(
        loop.history.best, loop.start_seconds, loop.evaluation_seconds, loop.is_out_of_time
    )


def _take_steps(
    prepared: Prepared, trainer: Trainer, watchers: Watchers, loop: Loop, stop: StopRequest
) -> None:
    run = prepared.run
    if loop.has_reached_its_steps:
        _log.info(
            "%s has already reached step %s; ask for more --train_steps or --epochs to go on.",
            run.folder.root,
            f"{loop.step:,}",
        )
    elif not loop.is_out_of_patience:
        _announce(prepared, loop.step)
        trainer.name_devices()
        _announce_precision(run)
        run_hooks = [*starting_hooks(run, loop.step), *watchers.run_hooks]
        try:
            with stop.listening():
                trainer.take_steps(prepared, loop, run_hooks)
        except Abandon:
            if stop.signal_number is None:
                raise
            raise Stopped(stop.signal_number, loop.step, run.folder.root) from None
        if not loop.has_stopped:
            raise ZooError(
                f"{run.folder.root}: a read or write failed at step {loop.step:,}; free some space "
                "if the disk is full, and run the same command again"
            )
        if stop.signal_number is not None:
            raise Stopped(stop.signal_number, loop.step, run.folder.root)


def _announce_precision(run: Run) -> None:
    is_ours = run.hparams.precision == "bfloat16" and not run.model.is_users_own
    if is_ours and library.has_only_cpus() and not library.gain_from_bfloat16():
        _log.info("bfloat16 would be no faster on this CPU, so it trains in float32.")


def _announce(prepared: Prepared, step: int) -> None:
    run, steps = prepared.run, prepared.plan.train_steps
    _log.info(
        "%s %s in %s%s: %s steps, %s.",
        "Resuming" if step else "Training",
        run.config["model"],
        run.folder.root,
        f" from step {step:,}" if step else "",
        f"{steps:,}",
        prepared.feed.describe(steps, not prepared.known_scores),
    )

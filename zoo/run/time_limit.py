"""Shortens a new run, and its schedules, to the steps that fit into `--time_limit`.

The length is fixed before the first step and stored, so the run is then like any other.
"""

import dataclasses
import logging
import math
import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from hooks import progress
from input_fns import scratch, typed_json
from zoo.kernels import library
from zoo.run.optimisation import run_steps, seconds_to_finish
from zoo.run.plan import Plan
from zoo.run.preparation import Prepared
from zoo.run.request import TrainRequest
from zoo.run.step_hook import StepHook
from zoo.storage.folder import SHORTENING

_LENGTHS = (
    *("total_steps", "warmup_steps", "warmup_epochs", "decay_steps", "decay_epochs"),
    *("boundary_steps", "boundary_epochs"),
)
_COLD_STEPS, _FEWEST_TIMED_STEPS = 2, 2
_REHEARSED_FRACTION, _LONGEST_REHEARSAL = 0.04, 10.0  # of the time that is left; in seconds
_SLACK = 1.15  # for the hooks, and for a machine whose speed varies
_STEPS_OVER_EVALUATIONS = 5  # the least that a shortened run spends on the one, against the other

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Shortening:
    fraction: float  # of the steps
    spacing: int  # the fewest steps between evaluations, unless --eval_every is given

    def of(self, plan: Plan, request: TrainRequest) -> Plan:
        if self.fraction == 1:
            return plan
        every = request.eval_every or max(math.ceil(self.fraction * plan.eval_every), self.spacing)
        steps = max(1, round(self.fraction * plan.train_steps))
        return dataclasses.replace(plan, train_steps=steps, eval_every=every)


@dataclasses.dataclass(frozen=True)
class Speed:
    """In seconds."""

    start: float  # to build the graph and take the first steps
    step: float
    evaluation: float  # with its checkpoint

    def of_training(self, plan: Plan) -> float:
        evaluations = math.ceil(plan.train_steps / plan.eval_every)
        steps = plan.train_steps * self.step + evaluations * self.evaluation
        return 2 * self.start + _SLACK * steps

    def of_predicting(self, fraction: float) -> float:
        """Scoring and exporting a fold's model. `fraction` is its rows over the validation's."""
        return 1.5 * self.start + 4 * fraction * self.evaluation


def fitted(request: TrainRequest, prepared: Prepared) -> Prepared:
    """A run that has begun keeps its plan."""
    if request.time_limit is None or prepared.run.has_saved:
        return prepared
    speed = rehearse(prepared, request.time_limit.left())
    return shortened(request, prepared, choose(request, speed, [prepared.plan]))


def choose(
    request: TrainRequest, speed: Speed, plans: Sequence[Plan], more_seconds: float = 0.0
) -> Shortening:
    """The mildest with which all these runs end in time."""
    assert request.time_limit
    more_seconds += seconds_to_finish(speed.start, speed.evaluation)
    seconds = request.time_limit.left() - more_seconds
    spacing = math.ceil(_STEPS_OVER_EVALUATIONS * speed.evaluation / speed.step)
    for fraction in np.geomspace(1, 1 / max(plan.train_steps for plan in plans), 2000).tolist():
        found = Shortening(fraction, spacing)
        needed = sum(speed.of_training(found.of(plan, request)) for plan in plans)
        if needed <= seconds:
            break
    else:
        _log.warning(
            "--time_limit=%g leaves no time to train, so the model will be of no use; starting and "
            "finishing alone take about %.0f seconds",
            request.time_limit.seconds,
            request.time_limit.seconds + needed - seconds,
        )
    if found.fraction < 1:
        steps = (f"{one.train_steps:,}" for one in (plans[-1], found.of(plans[-1], request)))
        _log.info(
            "To fit --time_limit, the run and its schedules shrink from %s steps to %s.", *steps
        )
    return found


def shortened(request: TrainRequest, prepared: Prepared, shortening: Shortening) -> Prepared:
    """Also stores what was asked for, so that the same command is known to be the same run."""
    if shortening.fraction == 1:
        return prepared
    run, plan = prepared.run, shortening.of(prepared.plan, request)
    lengths = vars(run.hparams.for_examples(run.schema.examples))
    fraction = plan.train_steps / prepared.plan.train_steps
    scaled = {name: _scaled(lengths[name], fraction) for name in _LENGTHS if lengths[name]}
    stored = {
        **dataclasses.asdict(shortening),
        "wanted_steps": prepared.plan.train_steps,
        "wanted_hparams": {name: run.config["hparams"][name] for name in scaled},
    }
    hparams = run.config["hparams"] | typed_json.dump(scaled)
    return prepared.amended(plan, **{"hparams": hparams, SHORTENING: stored})


def shortening_of(prepared: Prepared) -> Shortening:
    stored = prepared.run.config.get(SHORTENING)
    return Shortening(stored["fraction"], stored["spacing"]) if stored else Shortening(1, 1)


def _scaled(length: Any, fraction: float) -> Any:
    if isinstance(length, float):
        return length * fraction
    if isinstance(length, int):
        return max(1, round(length * fraction))
    boundaries: list[Any] = []
    for one in (_scaled(one, fraction) for one in length):  # rounding must not make two equal
        boundaries.append(boundaries[-1] + 1 if boundaries and one <= boundaries[-1] else one)
    return boundaries


def rehearse(prepared: Prepared, seconds_left: float) -> Speed:
    """Times some steps on one device, and throws their result away."""
    library.is_usable()  # the first time, this waits for the compiler
    seconds = min(_REHEARSED_FRACTION * seconds_left, _LONGEST_REHEARSAL)
    began, timer = time.monotonic(), _Timer(seconds, prepared.plan.train_steps)
    with progress.silenced():
        run_steps(prepared, 0, [timer])
    timed = timer.ends[_COLD_STEPS - 1 :]
    step = (timed[-1] - timed[0]) / (len(timed) - 1)
    scoring = prepared.feed.seconds_to_score(prepared.run, step)
    # An evaluation writes a checkpoint, reads it and copies it.
    return Speed(timed[0] - began, step, scoring + 3 * timer.seconds_to_save)


class _Timer(StepHook):
    def __init__(self, seconds: float, steps: int) -> None:
        super().__init__()
        self._seconds, self._steps = seconds, steps
        self.ends: list[float] = []

    def begin(self) -> None:
        super().begin()
        self._saver = tf.compat.v1.train.Saver()

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self.step = step
        self.ends.append(time.monotonic())
        if step >= _COLD_STEPS + _FEWEST_TIMED_STEPS:
            is_long_enough = self.ends[-1] - self.ends[_COLD_STEPS - 1] >= self._seconds
            self.has_stopped = is_long_enough or step >= self._steps / 4

    def end(self, session: tf.compat.v1.Session) -> None:
        with scratch.folder() as private:
            prefix = os.path.join(private, "model")
            self._saver.save(session, prefix, write_meta_graph=False, write_state=False)
        self.seconds_to_save = time.monotonic() - self.ends[-1]

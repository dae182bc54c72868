"""How long a run is, and when it evaluates, saves and gives up. A resumed run may change these."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import Any

from zoo import models
from zoo.hparams import HParams
from zoo.run.request import TrainRequest
from zoo.storage.folder import SHORTENING

_EVALUATIONS_IN_A_RUN = 10
_FEWEST_STEPS_BETWEEN_EVALUATIONS = 50
_EPOCHS_TO_OVERFIT, _MOST_EVALUATIONS, _FEWEST_STEPS_TO_OVERFIT = 5, 30, 10

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Plan:
    train_steps: int
    eval_every: int
    save_every: int | None = None  # besides each evaluation
    keep_checkpoints: int = 3
    patience: int = 0  # 0 never stops early


def plan_to_resume(request: TrainRequest, examples: int, config: Mapping[str, Any]) -> Plan:
    """The command that began a run with folds or a time limit does not say how long it became."""
    earlier = config["plan"]
    if config.get("folds"):
        return Plan(**earlier)
    plan = make_plan(request, examples, earlier)
    if plan.train_steps == config.get(SHORTENING, {}).get("wanted_steps"):
        return dataclasses.replace(plan, train_steps=earlier["train_steps"])
    return plan


def make_plan(
    request: TrainRequest, examples: int, earlier: Mapping[str, Any] | None = None
) -> Plan:
    hparams = request.hparams
    per_epoch = hparams.steps_for(examples)
    given = {field.name: getattr(request, field.name) for field in dataclasses.fields(Plan)}
    if request.epochs is not None:
        given["train_steps"] = math.ceil(request.epochs * per_epoch)
    plan = {
        "train_steps": max(hparams.min_steps, math.ceil(hparams.default_epochs * per_epoch)),
        **(earlier or {}),
        **{name: value for name, value in given.items() if value is not None},
    }
    steps = plan["train_steps"]
    spacing = max(steps / _EVALUATIONS_IN_A_RUN, _FEWEST_STEPS_BETWEEN_EVALUATIONS)
    if models.get(request.model).overfits_quickly:
        soon = _EPOCHS_TO_OVERFIT * per_epoch
        spacing = min(spacing, max(soon, steps / _MOST_EVALUATIONS, _FEWEST_STEPS_TO_OVERFIT))
    return Plan(**{"eval_every": math.ceil(spacing), **plan})


def announce_extension(hparams: HParams, before: int, after: int) -> None:
    length = hparams.total_steps or before
    _log.info(
        "Extending the run from %s to %s steps; its schedules keep the length of %s steps.",
        *(f"{steps:,}" for steps in (before, after, length)),
    )
    ends_with_the_run = not (hparams.decay_steps or hparams.decay_epochs)
    falls_to_0 = hparams.lr_decay in ("linear", "polynomial", "cosine")
    if falls_to_0 and ends_with_the_run and not hparams.min_learning_rate and after > length:
        _log.warning(
            "lr_decay=%s reaches 0 at step %s, so later steps learn nothing; to train on, start a "
            "new run with --warm_start_from",
            hparams.lr_decay,
            f"{length:,}",
        )

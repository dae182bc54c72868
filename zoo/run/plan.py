"""How long a run is, and when it evaluates, saves and gives up. A resumed run may change these."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from zoo.hparams import HParams
from zoo.run.request import TrainRequest

_EVALUATIONS_IN_A_RUN = 10
_FEWEST_STEPS_BETWEEN_EVALUATIONS = 50


@dataclasses.dataclass(frozen=True)
class Plan:
    train_steps: int
    eval_every: int
    save_every: int | None = None  # besides each evaluation
    keep_checkpoints: int = 3
    patience: int = 0  # 0 never stops early


def steps_per_epoch(hparams: HParams, examples: int) -> float:
    return examples / (hparams.batch_size * hparams.accumulate_steps)


def make_plan(request: TrainRequest, examples: int, earlier: Mapping[str, Any]) -> Plan:
    hparams = request.hparams
    per_epoch = steps_per_epoch(hparams, examples)
    given = {field.name: getattr(request, field.name) for field in dataclasses.fields(Plan)}
    if request.epochs is not None:
        given["train_steps"] = math.ceil(request.epochs * per_epoch)
    plan = {
        "train_steps": max(hparams.min_steps, math.ceil(hparams.default_epochs * per_epoch)),
        **earlier,
        **{name: value for name, value in given.items() if value is not None},
    }
    spacing = math.ceil(plan["train_steps"] / _EVALUATIONS_IN_A_RUN)
    plan.setdefault("eval_every", max(spacing, _FEWEST_STEPS_BETWEEN_EVALUATIONS))
    return Plan(**plan)

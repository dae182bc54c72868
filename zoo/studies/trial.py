"""One trial: an ordinary run without an export, which its evaluations may cut short."""

import dataclasses
import time
import warnings
from collections.abc import Mapping
from typing import Any

import optuna

from zoo.base.errors import ZooError
from zoo.run import cross_validation, out_of_fold, time_limit
from zoo.run.optimisation import Abandon, Trainer, Watchers, optimise
from zoo.run.preparation import Prepared, set_up
from zoo.run.request import TimeLimit, TrainRequest
from zoo.storage.folder import RunFolder
from zoo.studies import spaces
from zoo.studies.definition import Candidate, Definition

_RANDOM_TRIALS = 6


class Pruned(Abandon):
    """Other trials were better at the same point."""


class OutOfTime(Abandon):
    """The study's time ended before this trial did."""


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the study keeps of a complete trial, beside its score."""

    loss: float
    seconds_to_finish: float  # if it is to be the run that the search leaves
    is_shortened: bool


Scored = tuple[float, Notes]


def choose(trial: optuna.Trial, definition: Definition) -> tuple[Candidate, dict[str, Any]]:
    """The model and the hparams to change. The first trials are each model's defaults."""
    names = list(definition.candidates)
    # Its own seed keeps a trial from repeating the draws of another process, or an earlier one.
    seed = (definition.first.request.seed * 1_000_003 + trial.number) % 2**32
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=True, group=True
        )
        if trial.number >= len(names):
            trial.study.sampler = sampler
            return _drawn(trial, definition)
        candidate = definition.candidates[name := names[trial.number]]
        defaults = {hparam: candidate.config["hparams"][hparam] for hparam in candidate.space}
        held = {h: one for h, one in candidate.space.items() if defaults[h] in one}
        fixed = {_prefix(definition, name) + h: spaces.as_choice(defaults[h]) for h in held}
        trial.study.sampler = optuna.samplers.PartialFixedSampler({**fixed, "model": name}, sampler)
    _drawn(trial, definition, held)  # which tells Optuna where the defaults lie
    return candidate, {}


def _drawn(
    trial: optuna.Trial, definition: Definition, space: Any = None
) -> tuple[Candidate, dict[str, Any]]:
    names = list(definition.candidates)
    name = trial.suggest_categorical("model", names) if names[1:] else names[0]
    candidate = definition.candidates[name]
    space = candidate.space if space is None else space
    return candidate, spaces.draw(trial, space, _prefix(definition, name))


def _prefix(definition: Definition, model: str) -> str:
    return f"{model}: " if len(definition.candidates) > 1 else ""


@dataclasses.dataclass
class Attempt:
    trial: optuna.Trial
    definition: Definition
    candidate: Candidate
    request: TrainRequest  # with a time limit if it is to be planned to fit one
    folder: RunFolder
    trainer: Trainer
    deadline: TimeLimit | None  # at which it is given up

    def run(self) -> Scored:
        """Raises `Pruned` and `OutOfTime`, besides any fault of its own."""
        with self.folder.locked():
            return self._over_folds() if self.request.folds else self._once()

    def _once(self) -> Scored:
        request, metric = self.request, self.definition.metric
        prepared = time_limit.fitted(request, set_up(request, self.candidate.data, self.folder))
        watchers, steps = Watchers.of(request, prepared), prepared.plan.train_steps
        best_of = max if self.definition.direction == "max" else min
        seen = [one.get(metric) for one in prepared.run.history().evaluations]

        def on_evaluation(step: int, scores: Mapping[str, Any]) -> None:
            watchers.on_evaluation(step, scores)
            seen.append(scores.get(metric))
            if known := [score for score in seen if score is not None]:
                self._report(best_of(known), 10 * step // steps)

        timed = dataclasses.replace(request, time_limit=request.time_limit or self.deadline)
        trained = optimise(
            timed, prepared, self.trainer, Watchers(watchers.run_hooks, on_evaluation)
        )
        if trained.is_out_of_time and self.deadline:
            raise OutOfTime
        return self._result(trained.best, trained.seconds_to_finish, prepared)

    def _over_folds(self) -> Scored:
        request, data, metric = self.request, self.candidate.data, self.definition.metric
        began, count, pool = time.monotonic(), request.folds or 0, out_of_fold.Pool()
        set_up(request, data, self.folder)

        def watch_the_time(step: int, scores: Mapping[str, Any]) -> None:
            if self.deadline and self.deadline.left() < 0:
                raise OutOfTime

        finishing = 0.0
        for trained in cross_validation.train_folds(
            request, data, self.folder, self.trainer, pool, watch_the_time
        ):
            means = {k: v["mean"] for k, v in out_of_fold.spread(pool.scores()[0], metric).items()}
            finishing += trained.seconds_to_finish / 2  # each is exported, to predict its fold
            if metric in means:
                self._report(means[metric], 10 * len(pool.folds) // count)
        # The model of all the rows has more of them than a fold's.
        finishing += 1.5 * (time.monotonic() - began) / (count - 1)
        return self._result(means, finishing, pool.folds[0])

    def _report(self, score: float, tenth: int) -> None:
        """Trials differ in length, so they are compared at the same tenth of their steps."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that this tenth has been reported already
            self.trial.report(score, tenth)
        is_default = self.trial.number < len(self.definition.candidates)
        if tenth < 10 and self.trial.should_prune() and not is_default:  # asking also ranks it
            raise Pruned

    def _result(self, figures: Mapping[str, Any], finishing: float, run: Prepared) -> Scored:
        metric = self.definition.metric
        if figures.get(metric) is None or figures.get("loss", 0) is None:
            raise ZooError(f"its evaluations gave no finite {metric}")
        is_shortened = time_limit.shortening_of(run).fraction < 1
        return figures[metric], Notes(figures.get("loss", 0.0), finishing, is_shortened)

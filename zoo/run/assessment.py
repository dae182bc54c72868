"""How far to trust a run's best checkpoint: its baselines, its curves, and the columns it uses."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hooks import doctor
from hooks.checks import Finding
from input_fns import samples
from zoo.display.terminal import number
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.head import Head, Json
from zoo.run.cached_feed import CachedFeed
from zoo.run.environment_feed import EnvironmentFeed
from zoo.run.feed import Feed
from zoo.run.run import Run
from zoo.serving.explanation import Explainer
from zoo.serving.predictor import Predictor
from zoo.storage import assessment
from zoo.storage.checkpoints import Checkpoint
from zoo.storage.folder import RunFolder

_TITLES = {
    "no_better_than_constant": "No better than a constant answer",
    "no_better_than_linear": "No better than a linear model",
    "no_better_than_random": "No better than random actions",
}
# Choosing the best of some useless checkpoints gains up to about this much log likelihood.
_LUCK = 5.0
_LEAST_GAIN, _SURE_GAIN = 0.01, 0.5  # as fractions of the constant answer's error
_EXPLAINED_ROWS, _EXPLAINED_CELLS, _FEWEST_ROWS = 1000, 10_000, 16
_MOST_INPUTS = 1000  # the time for importances grows with the square of their number
_EFFECTS, _LEAST_IMPORTANCE = 6, 0.01

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Evidence:
    """A checkpoint, with data that it has not learnt from. Of a run with folds, it is a fold's."""

    run: Run
    feed: Feed
    checkpoint: Checkpoint
    scores: Json  # on the feed's validation data

    def mistakes(self) -> Any:
        return self.feed.mistakes(self.run, self.checkpoint)


def assess(folder: RunFolder, step: int, evidence: Evidence | None, export: str) -> list[Json]:
    """Returns what it stores for each target, and reports any findings."""
    if (stored := assessment.read(folder)).get("step") == step:
        return list(stored["targets"])
    try:
        return _assess(folder, step, evidence, export) if evidence else []
    except MemoryError:
        _log.warning("out of memory for the baselines and importances, so the report lacks them")
        return []


def _assess(folder: RunFolder, step: int, evidence: Evidence, export: str) -> list[Json]:
    run, feed, checkpoint = evidence.run, evidence.feed, evidence.checkpoint
    if isinstance(feed, EnvironmentFeed):
        return _assess_agent(folder, step, evidence, feed)
    assert isinstance(feed, CachedFeed)
    head = Head.of(run.schema, run.calibration(checkpoint.step))
    comparison = Comparison(run.schema, feed.training, feed.validation.shards)
    targets, findings = [], []
    for part in head.parts():
        hparams, own = part.own_hparams(run.hparams), part.own(evidence.scores)
        if shortfall := part.calibration.get("shortfall"):
            _log.warning("%s", shortfall)
        scores = part.baselines(comparison, hparams) if own["loss"] is not None else {}
        if scores:
            scores = {"model": {name: own[name] for name in scores["constant"]}, **scores}
            scores = {row: {k: float(v) for k, v in one.items()} for row, one in scores.items()}
            findings += _findings(part, scores, own.get("tokens") or own["examples"])
        curves = part.curves(_batches(run, feed, part, comparison, checkpoint), hparams)
        column = part.schema.layout.label_column
        targets.append({"column": column, "baselines": scores, "curves": curves})
    layout, reference = run.schema.layout, None
    if (layout.is_table or layout.inputs[1:]) and Explainer.suits(head):
        reference = _explain(Explainer(Predictor(export)), comparison, targets)
    doctor.conclude(folder.root, step, _TITLES, findings)
    assessment.write(folder, step, targets, reference)
    return targets


def _assess_agent(
    folder: RunFolder, step: int, evidence: Evidence, feed: EnvironmentFeed
) -> list[Json]:
    with contextlib.closing(feed.scorer(evidence.run)) as player:
        returns = player.returns_by_chance()
    ours, theirs, findings = evidence.scores["mean_return"], float(returns.mean()), []
    if ours <= theirs + returns.std() / len(returns) ** 0.5:
        said = f"the validation return is {number(ours)}, and random actions get {number(theirs)}"
        advice = "more --environment_steps, another agent, or rewards that come more often"
        findings.append(("no_better_than_random", Finding(said, advice)))
    scores = {"model": {"mean_return": ours}, "random": {"mean_return": theirs}}
    targets: list[Json] = [{"column": "", "baselines": scores, "curves": None}]
    doctor.conclude(folder.root, step, _TITLES, findings)
    assessment.write(folder, step, targets, None)
    return targets


def _batches(
    run: Run, feed: CachedFeed, head: Head, data: Comparison, checkpoint: Checkpoint
) -> Iterator[tuple[np.ndarray, ...]]:
    sample, start = data.samples[1], 0
    labels = head.own(sample.labels)
    for batch in run.predict(feed.validation, checkpoint, [head.output_name("probabilities")]):
        (scores,) = batch.values()
        rows, start = slice(start, start + len(scores)), start + len(scores)
        yield scores, labels[rows], sample.weights[rows]


def _findings(head: Head, scores: Scores, examples: int) -> list[tuple[str, Finding]]:
    directions, (leading, *_) = head.directions(), scores["constant"]

    def error(of: str, metric: str) -> float:
        value = scores[of][metric]
        return 1 - value if directions[metric] == "max" else value**2 if metric == "rmse" else value

    def evidence(of: str, answer: str) -> str:
        ours, theirs = (number(scores[one][leading]) for one in ("model", of))
        target = f" for {head.schema.layout.label_column!r}" if head.part else ""
        return f"the validation {leading}{target} is {ours}, and {answer} {theirs}"

    constant = error("constant", leading)
    by_luck = _LUCK / max(examples * (min(constant, 1) if leading == "loss" else 1), 1)
    if error("model", leading) >= constant * (1 - np.clip(by_luck, _LEAST_GAIN, _SURE_GAIN)):
        said = evidence("constant", "an answer that ignores the inputs gets")
        said += ", which is too near to tell apart" * (error("model", leading) < constant)
        advice = "checking that the inputs bear on the label, then more data or more steps"
        return [("no_better_than_constant", Finding(said, advice))]
    metrics = scores.get("linear", {})
    if metrics and all(error("model", name) >= error("linear", name) for name in metrics):
        advice = "more data, other hparams or another model; if none helps, a linear model will do"
        return [
            ("no_better_than_linear", Finding(evidence("linear", "a linear model gets"), advice))
        ]
    return []


def _explain(explainer: Explainer, data: Comparison, targets: list[Json]) -> Mapping[str, Any]:
    """Adds to each target, and returns the rows that `zoo predict --explain` compares with."""
    has_text = any(column.kind == "text" for column in data.schema.layout.inputs)
    share = 8 if has_text else 1  # an encoder of texts may be slow
    cells = samples.of(data.training, data.schema, _EXPLAINED_ROWS).cells
    if len(data.schema.layout.inputs) > _MOST_INPUTS:
        return explainer.reference(cells)
    rows = max(_FEWEST_ROWS, _EXPLAINED_CELLS // share // len(explainer.columns))

    def some(most: int) -> dict[str, np.ndarray]:
        return {name: one[:: -(-len(one) // most)] for name, one in cells.items()}

    importances = explainer.importances(some(rows))
    for index, (target, importance) in enumerate(zip(targets, importances, strict=True)):
        label, effects = (target["curves"] or {}).get("label"), []
        for column in (name for name, part in importance.items() if part >= _LEAST_IMPORTANCE):
            if effect := explainer.effect(some(128 // share), cells, column, index, label):
                effects.append(effect)
            if len(effects) == _EFFECTS:
                break
        target |= {"importance": importance, "effects": effects}
    return explainer.reference(cells)

"""What `zoo compare` finds out about some runs."""

import dataclasses
import itertools
import logging
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from input_fns.sources.source import GROUP, WEIGHT, Rows
from zoo.base.errors import ZooError, nearest
from zoo.heads.head import Json, Metric, main_metrics
from zoo.reporting.records import Records
from zoo.serving.predictor import Predictor
from zoo.studies import bootstrap

_FILLED_IN = ("total_steps", "steps_per_epoch")
_DECIDE_THE_VALIDATION_DATA = ("seed", "eval_fraction")
_FEWEST_UNITS = 20

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Answers:
    """What one run's predictions for some labelled rows are worth."""

    metrics: dict[str, Metric]
    labels: list[Any]
    weights: np.ndarray
    units: np.ndarray  # rows that are not independent have the same

    @classmethod
    def of(cls, predictor: Predictor, blocks: Iterable[Rows]) -> "Answers":
        said, labels, weights, groups = [], [], [], []
        for rows, predictions in predictor.answered(blocks, None):
            said += predictions
            labels += [None] * len(rows) if rows.labels is None else list(rows.labels)
            weights.append(rows.roles.get(WEIGHT, np.ones(len(rows))))
            groups += list(rows.roles.get(GROUP, [""] * len(rows)))
        numbers = {group: row for row, group in enumerate(groups) if group}
        units = np.array([numbers.get(group, row) for row, group in enumerate(groups)])
        metrics = predictor.head.metrics_of(said, labels)
        return cls(metrics, labels, np.concatenate(weights).astype(float), units)


def describe(name: str, records: Records, scores: Json | None, export_bytes: int | None) -> Json:
    """`scores` are those on the rows to compare on, if there are any."""
    config, best = records.config, scores or records.best or {}
    steps = max((one["step"] for one in (*records.summaries, *records.evaluations)), default=0)
    speeds = [
        one["speed/examples_per_second"]
        for one in records.summaries
        if one.get("speed/examples_per_second")
    ]
    hparams = {k: v for k, v in config["hparams"].items() if k not in _FILLED_IN}
    examples = steps * hparams["batch_size"] * hparams.get("accumulate_steps", 1)
    figures = records.head.figures(best) if records.head and best else best
    return {
        "run": name,
        "model": config["model"],
        "data": config["data"]["name"],
        "hparams": {**hparams, "seed": config["seed"]},
        "scores": {k: v for k, v in figures.items() if isinstance(v, float)},
        "examples": best.get("examples"),
        "steps": steps,
        "training_seconds": examples / statistics.median(speeds) if speeds else None,
        "parameters": sum(row["count"] for row in records.parameters) or None,
        "export_bytes": export_bytes,
    }


def keep_what_differs(runs: Sequence[Json]) -> None:
    """Of the hparams that at least two of the runs have."""
    each = [run["hparams"] for run in runs]
    pairs = list(itertools.combinations(each, 2))
    differing = {name for a, b in pairs for name in a.keys() & b.keys() if a[name] != b[name]}
    for run in runs:
        run["hparams"] = {
            name: run["hparams"][name] for name in sorted(differing & run["hparams"].keys())
        }


def warn_of_unlike_scores(names: Sequence[str], records: Sequence[Records]) -> None:
    def validation(config: Json) -> Any:
        folds, roles = config.get("folds"), config["reader_options"]
        if config["eval_data"] and not folds:
            return config["eval_data"]["fingerprint"]
        by = [roles.get(name) for name in ("group_column", "time_column", "label_column")]
        split = [config[name] for name in _DECIDE_THE_VALIDATION_DATA]
        return config["data"]["fingerprint"], by, split, folds and folds["folds"]

    if any(validation(one.config) != validation(records[0].config) for one in records):
        _log.warning("these runs were validated on different rows; add --data to score them alike")
    for name in (name for name, one in zip(names, records, strict=True) if one.study):
        _log.warning("%s was chosen for its validation score, which flatters it; add --data", name)


def verdicts(
    names: Sequence[str], records: Sequence[Records], answers: Sequence[Answers], asked: str | None
) -> list[Json]:
    """By `asked`, or else by the metric that chose all their checkpoints, or by the usual one."""
    first, head = answers[0], records[0].head
    shared = [name for name in first.metrics if all(name in one.metrics for one in answers)]
    if not (head and shared):
        _log.warning("these runs' predictions have no metric in common, so there is no bootstrap")
        return []
    if asked not in (None, *shared):
        raise ZooError(
            f"--metric: these runs have no {asked!r} to draw rows for; the nearest is "
            f"{nearest(str(asked), shared)!r} (all: {', '.join(shared)})"
        )
    for name, one in zip(names, answers, strict=True):
        if one.labels != first.labels:
            raise ZooError(
                f"{names[0]} and {name} read other labels or rows from --data, so their scores do "
                "not compare; name runs that predict the same column"
            )
    if (count := len(np.unique(first.units))) < _FEWEST_UNITS:
        _log.warning("%d rows or groups are too few for a bootstrap, so doubt its verdict", count)
    chosen = {asked or one.best_metric for one in records}
    found = []
    for metric in [m for m in shared if chosen == {m}] or main_metrics(shared):
        each, direction = [one.metrics[metric] for one in answers], head.directions()[metric]
        for lead in bootstrap.margins(each, direction, first.weights, first.units):
            runs = {"leader": names[lead.leader], "other": names[lead.other]}
            found.append({"metric": metric, **vars(lead), **runs, "is_real": lead.is_real})
    return found

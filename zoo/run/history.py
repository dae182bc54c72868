"""A run's evaluations and the best of them, as metrics.json keeps them."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from zoo.base.errors import ZooError, nearest
from zoo.heads.head import Direction
from zoo.storage.folder import METRICS, RunFolder

_log = logging.getLogger(__name__)


def check_metric(name: str, known: list[str], per_class: list[str]) -> None:
    if name not in known + per_class:
        raise ZooError(
            f"--best_metric: this data has no metric {name!r}; the nearest is "
            f"{nearest(name, known + per_class)!r} (all: {', '.join(known + per_class[:3])}"
            f"{', ...' if per_class else ''})"
        )


def figures_of(metrics: Mapping[str, Any], best_metric: str) -> dict[str, Any]:
    """An evaluation's single numbers, with `best_metric` even if that is of one class."""
    figures = {name: value for name, value in metrics.items() if not isinstance(value, dict)}
    score, _, label = best_metric.partition(":")
    if label and "per_class" in metrics:
        figures[best_metric] = metrics["per_class"].get(label, {}).get(score, 0.0)
    return figures


class History:
    def __init__(self, folder: RunFolder, metric: str, direction: Direction) -> None:
        stored = folder.read_record(METRICS)
        self._folder = folder
        self.metric = metric
        self._sign = 1 if direction == "max" else -1
        self.evaluations: list[dict[str, Any]] = stored.get("evaluations", [])
        self.best: dict[str, Any] | None = stored.get("best")
        # The step and the calibration of the newest evaluation. The best one has its own.
        self._newest: dict[str, Any] = stored.get("newest", {})

    def has_evaluated(self, step: int) -> bool:
        return any(evaluation["step"] == step for evaluation in self.evaluations)

    def forget_after(self, step: int) -> None:
        """Those steps will run again. The best stays: it has a checkpoint of its own."""
        self.evaluations = [one for one in self.evaluations if one["step"] <= step]

    def add(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the evaluation's single figures. Nothing is written until `save`."""
        figures = figures_of(metrics, self.metric)
        if self.metric not in figures and not self.evaluations:
            _log.warning("the evaluation gave no %s, so the loss chooses the best", self.metric)
        self.evaluations.append(figures)
        if "calibration" in metrics:
            self._newest = {name: metrics[name] for name in ("step", "calibration")}
        has_diverged = figures.get("loss", 0) is None
        if not has_diverged and (self.best is None or self._rank(figures) > self._rank(self.best)):
            self.best = {**figures, **metrics}
        return figures

    def calibration(self, step: int) -> tuple[int, dict[str, Any]] | None:
        """The one from the step nearest to this, and that step."""
        known = [one for one in (self.best, self._newest) if one and "calibration" in one]
        found = min(known, key=lambda one: abs(one["step"] - step), default=None)
        return (found["step"], found["calibration"]) if found else None

    def recalibrate(self, calibration: dict[str, Any]) -> None:
        """Replaces that of the best checkpoint, and saves."""
        self.best = {**(self.best or {}), "calibration": calibration}
        self.save()

    def _rank(self, figures: Mapping[str, Any]) -> tuple[float, float]:
        """Small evaluation sets tie often. The lower loss then wins, or an agent's later step."""
        score, loss = figures.get(self.metric), figures.get("loss", -figures["step"])
        return -math.inf if score is None or loss is None else self._sign * score, -(loss or 0)

    def evaluations_without_gain(self) -> int:
        """How many have come since the metric itself last improved."""
        scores = [self._rank(one)[0] for one in self.evaluations]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0

    def save(self) -> None:
        content = {"best_metric": self.metric, "best": self.best, "evaluations": self.evaluations}
        self._folder.write_json(
            METRICS, content | ({"newest": self._newest} if self._newest else {})
        )

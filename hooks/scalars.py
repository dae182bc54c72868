"""The few numbers that are read on every run, and their summary over a window of steps."""

import math
import statistics
from collections.abc import Iterable

import tensorflow as tf

from hooks.training_graph import TrainingGraph

_SMOOTHING = 0.95  # per run
_GAUGE = "gauge:"
_NORMS = ("norm_before_clipping", "norm_after_clipping")
_FROM_UPDATE = ("closes_step", "learning_rate", *_NORMS, "clipped", "skipped")

Scalars = dict[str, float]


def scalar_tensors(graph: TrainingGraph) -> dict[str, tf.Tensor]:
    """The losses, averaged over replicas, and what the train op recorded; all float32."""
    tensors = {f"loss/{name}": _mean(*replicas) for name, replicas in graph.losses.items()}
    for name in _FROM_UPDATE:
        if (tensor := getattr(graph.update, name, None)) is not None:
            tensors[name] = _mean(tensor)
    return tensors | {_GAUGE + name: _mean(tensor) for name, tensor in graph.gauges.items()}


def _mean(*tensors: tf.Tensor) -> tf.Tensor:
    value = tf.cast(tensors[0] if len(tensors) == 1 else [*map(_mean, tensors)], tf.float32)
    return value if value.shape.rank == 0 else tf.reduce_mean(value)


class ScalarWindow:
    """The runs since the last summary."""

    def __init__(self, names: Iterable[str], batch_size: int | None) -> None:
        self._batch_size = batch_size
        self._loss_sums = {name: 0.0 for name in names if name.startswith("loss/")}  # decaying
        self._loss_weight = 0.0
        self.examples_per_second: float | None = None
        self._latest: Scalars = {}
        self._clear()

    def _clear(self) -> None:
        self._runs: list[Scalars] = []
        self.step_ends: list[int] = []  # for each step, how many runs there had been by its end
        self._timed_runs, self._seconds = 0, 0.0
        self._input_wait: float | None = None

    @property
    def loss(self) -> float:
        """Smoothed, unless the latest is not finite."""
        if self._runs and not math.isfinite(self._runs[-1]["loss/total"]):
            return self._runs[-1]["loss/total"]
        return self._loss_sums["loss/total"] / (self._loss_weight or math.nan)

    @property
    def gauges(self) -> Scalars:
        found = (item for item in self._latest.items() if item[0].startswith(_GAUGE))
        return {name.removeprefix(_GAUGE): value for name, value in found if math.isfinite(value)}

    def add(self, run: Scalars, closes_step: bool) -> None:
        self._latest = run
        self._runs.append(run)
        if closes_step:
            self.step_ends.append(len(self._runs))
        if math.isfinite(run["loss/total"]):
            self._loss_weight = self._loss_weight * _SMOOTHING + 1
            for name, total in self._loss_sums.items():
                self._loss_sums[name] = total * _SMOOTHING + run[name]

    def add_time(self, seconds: float, input_wait: float | None) -> None:
        self._timed_runs += 1
        self._seconds += seconds
        if input_wait is not None:
            self._input_wait = (self._input_wait or 0.0) + input_wait
        if self._batch_size and self._seconds:
            self.examples_per_second = self._batch_size * self._timed_runs / self._seconds

    def close(self) -> Scalars:
        summary = {**self._losses(), **self._updates(), **self._speed(), **self.gauges}
        self._clear()
        return summary

    def _losses(self) -> Scalars:
        last_step = self._runs[[0, *self.step_ends][-2] : self.step_ends[-1]]
        summary = {}
        for name, total in self._loss_sums.items():
            summary[name] = sum(run[name] for run in last_step) / len(last_step)
            if self._loss_weight:
                summary[f"{name}_smoothed"] = total / self._loss_weight
        summary["window/steps"] = len(self.step_ends)
        summary["window/median_loss"] = _median(run["loss/total"] for run in self._runs)
        return summary

    def _updates(self) -> Scalars:
        steps = [self._runs[end - 1] for end in self.step_ends]
        columns = {name: [step[name] for step in steps] for name in steps[0]}
        summary = {}
        if rates := columns.get("learning_rate"):
            summary["learning_rate"] = rates[-1]
        for when in ("before_clipping", "after_clipping"):
            if norms := columns.get(f"norm_{when}"):
                summary[f"gradient_norm/{when}"] = norms[-1]
                summary[f"window/median_norm_{when}"] = _median(norms)
        if norms := columns.get("norm_before_clipping"):
            summary["window/largest_norm"] = max(filter(math.isfinite, norms), default=math.nan)
        for event in ("clipped", "skipped"):
            if event in columns:
                summary[f"steps/{event}_share"] = sum(columns[event]) / len(steps)
        return summary

    def _speed(self) -> Scalars:
        if not self._seconds:
            return {}
        summary = {"window/seconds": self._seconds}
        if self.examples_per_second:
            summary["speed/examples_per_second"] = self.examples_per_second
        if self._input_wait is not None:
            summary["speed/input_wait_share"] = min(self._input_wait / self._seconds, 1.0)
        return summary


def _median(values: Iterable[float]) -> float:
    finite = list(filter(math.isfinite, values))
    return statistics.median(finite) if finite else math.nan

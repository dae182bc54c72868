"""The few numbers that are read on every run, and their summary over a window of steps."""

import itertools
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

from hooks.signals import Gauge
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
    gauges = graph.gauges.items()
    return tensors | {_GAUGE + name: _mean(one) for name, one in gauges if not callable(one)}


def _mean(*tensors: tf.Tensor) -> tf.Tensor:
    value = tf.cast(tensors[0] if len(tensors) == 1 else [*map(_mean, tensors)], tf.float32)
    return value if value.shape.rank == 0 else tf.reduce_mean(value)


class ScalarWindow:
    """The runs since the last summary."""

    def __init__(
        self, names: Sequence[str], gauges: Mapping[str, Gauge], batch_size: int | None
    ) -> None:
        self._names, self._gauges, self._batch_size = names, gauges, batch_size
        self._loss_sums = {name: 0.0 for name in names if name.startswith("loss/")}  # decaying
        self._loss_weight = 0.0
        self.examples_per_second: float | None = None
        self.latest: Scalars = dict.fromkeys(names, math.nan)
        self._clear()

    def _clear(self) -> None:
        self._runs: dict[str, list[float]] = {name: [] for name in self._names}
        self.step_ends: list[int] = []  # for each step, how many runs there had been by its end
        self._timed_runs, self._seconds = 0, 0.0
        self._input_wait: float | None = None

    @property
    def loss(self) -> float:
        """Smoothed, unless the latest is not finite."""
        if self._runs["loss/total"] and not math.isfinite(self.latest["loss/total"]):
            return self.latest["loss/total"]
        return self._loss_sums["loss/total"] / (self._loss_weight or math.nan)

    @property
    def gauges(self) -> Scalars:
        found = {
            name: float(one()) if callable(one) else self.latest[_GAUGE + name]
            for name, one in self._gauges.items()
        }
        return {name: value for name, value in found.items() if math.isfinite(value)}

    def add(self, runs: Sequence[Sequence[float]]) -> int:
        """Takes a vector for each run, in the order of `names`. Returns how many closed a step."""
        columns = dict(zip(self._names, zip(*runs, strict=True), strict=True))
        earlier = len(self._runs["loss/total"])
        counts = range(earlier + 1, earlier + len(runs) + 1)
        ends = list(itertools.compress(counts, columns.get("closes_step", counts)))
        self.step_ends += ends
        for name, column in columns.items():
            self._runs[name] += column
            self.latest[name] = column[-1]
        finite = list(map(math.isfinite, columns["loss/total"]))
        self._loss_weight = _decayed(self._loss_weight, [1.0] * sum(finite))
        for name, total in self._loss_sums.items():
            self._loss_sums[name] = _decayed(total, itertools.compress(columns[name], finite))
        return len(ends)

    def add_times(self, seconds: Sequence[float], input_wait: float | None) -> None:
        self._timed_runs += len(seconds)
        self._seconds += sum(seconds)
        if input_wait is not None:
            self._input_wait = (self._input_wait or 0.0) + input_wait
        if self._batch_size and self._seconds:
            self.examples_per_second = self._batch_size * self._timed_runs / self._seconds

    def close(self) -> Scalars:
        summary = {**self._losses(), **self._updates(), **self._speed(), **self.gauges}
        self._clear()
        return summary

    def _losses(self) -> Scalars:
        start, end = [0, *self.step_ends][-2:]
        summary = {}
        for name, total in self._loss_sums.items():
            summary[name] = sum(self._runs[name][start:end]) / (end - start)
            if self._loss_weight:
                summary[f"{name}_smoothed"] = total / self._loss_weight
        summary["window/steps"] = len(self.step_ends)
        summary["window/median_loss"] = _median(self._runs["loss/total"])
        return summary

    def _updates(self) -> Scalars:
        summary = {}
        if rates := self._by_step("learning_rate"):
            summary["learning_rate"] = rates[-1]
        for when in ("before_clipping", "after_clipping"):
            if norms := self._by_step(f"norm_{when}"):
                summary[f"gradient_norm/{when}"] = norms[-1]
                summary[f"window/median_norm_{when}"] = _median(norms)
        if norms := self._by_step("norm_before_clipping"):
            summary["window/largest_norm"] = max(filter(math.isfinite, norms), default=math.nan)
        for event in ("clipped", "skipped"):
            if happened := self._by_step(event):
                summary[f"steps/{event}_share"] = sum(happened) / len(happened)
        return summary

    def _by_step(self, name: str) -> list[float]:
        """Of the runs that closed a step; empty if nothing recorded it."""
        column = self._runs.get(name)
        return [column[end - 1] for end in self.step_ends] if column else []

    def _speed(self) -> Scalars:
        if not self._seconds:
            return {}
        summary = {"window/seconds": self._seconds}
        if self.examples_per_second:
            summary["speed/examples_per_second"] = self.examples_per_second
        if self._input_wait is not None:
            summary["speed/input_wait_share"] = min(self._input_wait / self._seconds, 1.0)
        return summary


def _decayed(total: float, values: Iterable[float]) -> float:
    for value in values:
        total = total * _SMOOTHING + value
    return total


def _median(values: Iterable[float]) -> float:
    finite = list(filter(math.isfinite, values))
    return statistics.median(finite) if finite else math.nan

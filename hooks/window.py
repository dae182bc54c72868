"""Turns the pulses of the runs since the last summary into that summary's figures."""

import math
import statistics
from collections.abc import Iterable

_SMOOTHING = 0.95  # per run

Figures = dict[str, float]


class Window:
    def __init__(self, names: list[str], batch_size: int | None) -> None:
        self._names = names
        self._batch_size = batch_size
        self._losses = [i for i, name in enumerate(names) if name.startswith("loss/")]
        self._wait = names.index("input_wait") if "input_wait" in names else None
        self._averages = [0.0] * len(self._losses)
        self._average_weight = 0.0
        self._runs: list[list[float]] = []
        self._step_ends: list[int] = []  # for each step, how many runs there had been by its end
        self._seconds = self._waited = 0.0
        self._timed_runs = 0
        self.examples_per_second: float | None = None

    @property
    def steps(self) -> int:
        return len(self._step_ends)

    @property
    def loss(self) -> float:
        """Smoothed, unless the latest is not finite."""
        if self._runs and not math.isfinite(self._runs[-1][0]):
            return self._runs[-1][0]
        return self._averages[0] / self._average_weight if self._average_weight else math.nan

    def add(self, pulse: list[float], closes_step: bool, seconds: float | None) -> None:
        """`seconds` is None for a run whose time says nothing about the others."""
        self._runs.append(pulse)
        if closes_step:
            self._step_ends.append(len(self._runs))
        if math.isfinite(pulse[0]):
            self._average_weight = self._average_weight * _SMOOTHING + 1
            for i in self._losses:
                self._averages[i] = self._averages[i] * _SMOOTHING + pulse[i]
        if seconds is not None:
            self._timed_runs += 1
            self._seconds += seconds
            if self._wait is not None:
                self._waited += pulse[self._wait]
            if self._batch_size and self._seconds:
                self.examples_per_second = self._batch_size * self._timed_runs / self._seconds

    def close(self) -> Figures:
        figures = {**self._loss_figures(), **self._update_figures(), **self._speed_figures()}
        self._runs, self._step_ends = [], []
        self._seconds = self._waited = 0.0
        self._timed_runs = 0
        return figures

    def _loss_figures(self) -> Figures:
        last_step = self._runs[[0, *self._step_ends][-2] : self._step_ends[-1]]
        figures = {}
        for i in self._losses:
            figures[self._names[i]] = sum(run[i] for run in last_step) / len(last_step)
            if self._average_weight:
                figures[f"{self._names[i]}_smoothed"] = self._averages[i] / self._average_weight
        figures["window/steps"] = self.steps
        figures["window/median_loss"] = _median(run[0] for run in self._runs)
        return figures

    def _update_figures(self) -> Figures:
        closing_runs = [self._runs[end - 1] for end in self._step_ends]
        columns = dict(zip(self._names, zip(*closing_runs, strict=True), strict=True))
        figures = {}
        if "learning_rate" in columns:
            figures["learning_rate"] = columns["learning_rate"][-1]
        for when in ("before_clipping", "after_clipping"):
            if norms := columns.get(f"norm_{when}"):
                figures[f"gradient_norm/{when}"] = norms[-1]
                figures[f"window/median_norm_{when}"] = _median(norms)
        if norms := columns.get("norm_before_clipping"):
            figures["window/largest_norm"] = max(filter(math.isfinite, norms), default=math.nan)
        for event in ("clipped", "skipped"):
            if event in columns:
                figures[f"steps/{event}_share"] = sum(columns[event]) / self.steps
        return figures

    def _speed_figures(self) -> Figures:
        if not self._seconds:
            return {}
        figures = {"window/seconds": self._seconds}
        if self.examples_per_second:
            figures["speed/examples_per_second"] = self.examples_per_second
        if self._wait is not None:
            figures["speed/input_wait_share"] = min(max(self._waited / self._seconds, 0.0), 1.0)
        return figures


def _median(values: Iterable[float]) -> float:
    finite = list(filter(math.isfinite, values))
    return statistics.median(finite) if finite else math.nan

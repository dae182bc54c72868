"""The hook that measures training, once, for any number of callbacks."""

import collections
import time
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import schedule
from hooks.input_wait import InputWaitTimer
from hooks.inspection import Inspection, Inspector
from hooks.non_finite import NonFiniteLocator
from hooks.scalars import Scalars, ScalarWindow, scalar_tensors
from hooks.training_graph import TrainingGraph

_SECONDS_BETWEEN_PROGRESS = 0.2


class Callback:
    """Does something with a TrainingMonitor's measurements."""

    needs_inspections = False
    needs_non_finite = False
    inspect_next_step = False  # set to ask for an inspection outside the schedule

    def on_graph(self, graph: TrainingGraph) -> None: ...

    def on_start(self, step: int) -> None:
        """Training starts, or resumes, with `step` steps done."""

    def on_progress(self, step: int, window: ScalarWindow) -> None:
        """A few times a second at most, and after the last step."""

    def on_record(self, step: int, summary: Scalars | None, inspection: Inspection | None) -> None:
        """A summary is due, or an inspection, or both."""

    def on_non_finite(self, step: int, layer: str | None, what: str, in_batch: bool) -> None: ...

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None: ...

    def on_end(self, step: int) -> None: ...


class _TimedFetches(collections.namedtuple("_TimedFetches", ["scalars", "layers"])):
    """Session.run rebuilds this around its results, and so it learns when the run ended.

    By the time of after_run, an earlier hook may have saved a checkpoint or evaluated.
    """

    created: float

    def __new__(cls, scalars: Any, layers: Any) -> "_TimedFetches":
        self = super().__new__(cls, scalars, layers)
        self.created = time.perf_counter()
        return self


class TrainingMonitor(tf.compat.v1.train.SessionRunHook):
    """Uses two sets of fetches, the ordinary and the inspecting: each costs an executor."""

    def __init__(
        self,
        callbacks: Sequence[Callback],
        *,
        batch_size: int | None = None,
        total_steps: int | None = None,
        summary_every: int | None = None,
        histogram_every: int | None = None,
        loss: tf.Tensor | str | None = None,
    ) -> None:
        self._callbacks = callbacks
        self._batch_size = batch_size
        self._loss = loss
        self._summaries = schedule.for_summaries(summary_every, total_steps)
        self._inspections = schedule.for_histograms(histogram_every, total_steps)

    def record_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        """Takes what `Estimator.evaluate` returns, too: only its numbers are kept."""
        numbers = {
            name: float(value)
            for name, value in metrics.items()
            if name not in ("step", "global_step") and _is_number(value)
        }
        for callback in self._callbacks:
            callback.on_evaluation(int(step), numbers)

    def begin(self) -> None:
        graph = TrainingGraph(self._loss)
        self._locator = self._inspector = None
        with tf.name_scope("hooks"):
            scalars = scalar_tensors(graph)
            if any(callback.needs_non_finite for callback in self._callbacks):
                watched = scalars["loss/total"] + scalars.get("norm_before_clipping", 0.0)
                self._locator = NonFiniteLocator(graph, tf.math.is_finite(watched))
                scalars["non_finite"] = self._locator.code
            # They travel as one vector, since each fetch has a cost.
            self._names, self._vector = list(scalars), tf.stack(list(scalars.values()))
            if any(callback.needs_inspections for callback in self._callbacks):
                self._inspector = Inspector(graph)
            for callback in self._callbacks:
                callback.on_graph(graph)
        self._input_ops = graph.input_ops
        self._global_step = graph.global_step
        self._is_shared = "/job:ps" in graph.global_step.device  # other workers advance it too

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        self._step = self._summarised = int(session.run(self._global_step))
        self._window = ScalarWindow(self._names, self._batch_size)
        is_remote = bool(session.sess_str)
        self._input_timer = InputWaitTimer(self._input_ops, is_remote) if self._input_ops else None
        self._next_summary = self._summaries.next_after(self._step)
        self._next_inspection = self._inspections.next_after(self._step)
        self._weights_before: dict[str, Any] | None = None
        self._warm = self._met_non_finite = False
        self._next_progress = 0.0
        for callback in self._callbacks:
            callback.on_start(self._step)

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        layers: Any = ()
        options = None
        if self._inspector and self._step + 1 >= self._next_inspection:
            if self._weights_before is None:
                self._weights_before = run_context.session.run(self._inspector.weights)
            layers = self._inspector.fetches
        elif self._warm and self._input_timer and self._input_timer.needs_trace:
            options = self._input_timer.trace_options
        fetches = _TimedFetches(self._vector, layers)
        self._started = time.perf_counter()
        return tf.compat.v1.train.SessionRunArgs(fetches, options=options)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        session, results = run_context.session, run_values.results
        run = dict(zip(self._names, results.scalars.tolist(), strict=True))
        closes_step = run.get("closes_step", 1) > 0
        self._window.add(run, closes_step)
        # The first ordinary run builds its executor, and an inspecting one does extra work.
        if self._warm and not results.layers:
            seconds, timer = results.created - self._started, self._input_timer
            wait = timer.measure(seconds, run_values.run_metadata) if timer else None
            self._window.add_time(seconds, wait)
        self._warm = self._warm or not results.layers
        first_non_finite = bool(run.get("non_finite")) and not self._met_non_finite
        if closes_step:
            self._step = self._step_after(session)
            if results.created >= self._next_progress:
                self._next_progress = results.created + _SECONDS_BETWEEN_PROGRESS
                for callback in self._callbacks:
                    callback.on_progress(self._step, self._window)
            # At a NaN, Estimator's NanTensorHook may end the run without calling end().
            summarise = first_non_finite or self._step >= self._next_summary
            self._record(session, results.layers, summarise)
        if self._locator and first_non_finite:
            self._met_non_finite = True
            step = self._step if closes_step else self._step + 1
            for callback in self._callbacks:
                callback.on_non_finite(step, *self._locator.explain(run["non_finite"]))

    def end(self, session: tf.compat.v1.Session) -> None:
        if self._window.step_ends:
            self._step = int(session.run(self._global_step))
        for callback in self._callbacks:
            callback.on_progress(self._step, self._window)
        self._record(session, (), summarise=True)
        for callback in self._callbacks:
            callback.on_end(self._step)

    def _step_after(self, session: tf.compat.v1.Session) -> int:
        # Read beside the train op, the global step may be the old one or the new. So count, and
        # check the count whenever something is about to be written under it.
        is_due = self._step + 1 >= self._next_summary or self._weights_before is not None
        return int(session.run(self._global_step)) if is_due or self._is_shared else self._step + 1

    def _record(self, session: tf.compat.v1.Session, layers: Any, summarise: bool) -> None:
        step, summary, inspection = self._step, None, None
        if self._inspector and layers and self._weights_before is not None:
            if step >= self._next_inspection:
                after = session.run(self._inspector.weights)
                inspection = self._inspector.inspect(step, self._weights_before, layers, after)
                self._next_inspection = self._inspections.next_after(step)
            self._weights_before = None
        if summarise and self._window.step_ends and step > self._summarised:
            summary = self._window.close()
            self._summarised, self._next_summary = step, self._summaries.next_after(step)
        if summary or inspection:
            for callback in self._callbacks:
                callback.on_record(step, summary, inspection)
                if callback.inspect_next_step:
                    callback.inspect_next_step, self._next_inspection = False, step + 1


def _is_number(value: Any) -> bool:
    is_text = isinstance(value, str | bytes)
    return not is_text and hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0

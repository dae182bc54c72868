"""The hook that measures training, once, for any number of callbacks."""

import collections
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from hooks import schedule
from hooks.input_wait import InputWaitTimer
from hooks.inspection import Inspection, Inspector
from hooks.non_finite import NonFiniteLocator
from hooks.scalars import Scalars, ScalarWindow, scalar_tensors
from hooks.training_graph import TrainingGraph

SessionRunArgs: TypeAlias = tf.compat.v1.train.SessionRunArgs

_SECONDS_BETWEEN_PROGRESS = 0.2
_NEVER = sys.maxsize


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


class _TimedFetches(collections.namedtuple("_TimedFetches", ["fetches"])):
    """Session.run rebuilds this around its results, and so it learns when the run ended.

    By the time of after_run, an earlier hook may have saved a checkpoint or evaluated.
    """

    created: float

    def __init__(self, fetches: Any) -> None:
        self.created = time.perf_counter()


class TrainingMonitor(tf.compat.v1.train.SessionRunHook):
    """Uses two sets of fetches, the ordinary and the inspecting: each costs an executor.

    A step may take a third of a millisecond. So most runs only leave their scalars and their time
    in a list, which is read when a record or the progress bar is due, or a value is not finite.
    """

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
            scalars["non_finite"] = self._locator.code if self._locator else tf.constant(0.0)
            # They travel as one vector, since each fetch has a cost.
            self._names, self._vector = list(scalars), tf.stack(list(scalars.values()))
            if any(callback.needs_inspections for callback in self._callbacks):
                self._inspector = Inspector(graph)
            for callback in self._callbacks:
                callback.on_graph(graph)
        self._graph = graph
        self._ordinary = SessionRunArgs(_TimedFetches(self._vector))
        self._is_shared = "/job:ps" in graph.global_step.device  # other workers advance it too

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        graph, inspector = self._graph, self._inspector
        self._step = self._summarised = int(session.run(graph.global_step))
        self._read_step = session.make_callable(graph.global_step)
        self._read_weights = session.make_callable(inspector.weights if inspector else ())
        self._window = ScalarWindow(self._names, graph.gauges, self._batch_size)
        is_remote = bool(session.sess_str)
        self._input_timer = InputWaitTimer(graph.input_ops, is_remote) if graph.input_ops else None
        self._next_summary = self._summaries.next_after(self._step)
        self._next_inspection = self._inspections.next_after(self._step) if inspector else _NEVER
        self._weights_before: dict[str, Any] | None = None
        self._unread: list[list[float]] = []
        self._seconds: list[float] = []
        self._warm = self._met_non_finite = False
        self._next_progress = 0.0
        for callback in self._callbacks:
            callback.on_start(self._step)
        self._choose_fetches()

    def before_run(self, run_context: Any) -> SessionRunArgs:
        if self._is_inspecting and self._weights_before is None:
            self._weights_before = self._read_weights()
        self._started = time.perf_counter()
        return self._request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        ended = run_values.results.created
        scalars, layers = run_values.results.fetches, ()
        if self._is_inspecting:
            scalars, layers = scalars
        elif self._warm:  # The first ordinary run builds its executor.
            self._seconds.append(ended - self._started)
        self._unread.append(run := scalars.tolist())
        non_finite = run[-1]
        if non_finite or len(self._unread) >= self._most_unread or ended >= self._next_progress:
            self._catch_up(ended, layers, run_values.run_metadata)
            self._choose_fetches()

    def end(self, session: tf.compat.v1.Session) -> None:
        self._read_runs(None)
        if self._window.step_ends:
            self._step = int(self._read_step())
        for callback in self._callbacks:
            callback.on_progress(self._step, self._window)
        self._record((), summarise=True)
        for callback in self._callbacks:
            callback.on_end(self._step)

    def _choose_fetches(self) -> None:
        """What the next runs fetch, and how many of them can go by unread."""
        self._request, self._most_unread, self._is_inspecting = self._ordinary, 1, False
        before_inspection = self._next_inspection - 1 - self._step
        if self._inspector and before_inspection <= 0:
            self._request = SessionRunArgs(_TimedFetches((self._vector, self._inspector.fetches)))
            self._is_inspecting = True
        elif self._warm and self._input_timer and self._input_timer.needs_trace:
            self._request = self._ordinary._replace(options=self._input_timer.trace_options)
        elif self._warm and not self._is_shared:
            self._most_unread = min(self._next_summary - self._step, before_inspection)

    def _read_runs(self, metadata: tf.compat.v1.RunMetadata | None) -> None:
        if self._unread:
            self._step += self._window.add(self._unread)
        if self._seconds:
            timer = self._input_timer
            wait = timer.measure(self._seconds, metadata) if timer else None
            self._window.add_times(self._seconds, wait)
        self._unread, self._seconds = [], []

    def _catch_up(self, ended: float, layers: Any, metadata: tf.compat.v1.RunMetadata) -> None:
        self._read_runs(metadata)
        self._warm = self._warm or not layers
        run = self._window.latest
        first_non_finite = bool(run["non_finite"]) and not self._met_non_finite
        if closes_step := run.get("closes_step", 1) > 0:
            # Read beside the train op, the global step may be the old one or the new. So count,
            # and check the count whenever something is about to be written under it.
            if self._step >= self._next_summary or layers or self._is_shared:
                self._step = int(self._read_step())
            if ended >= self._next_progress:
                self._next_progress = ended + _SECONDS_BETWEEN_PROGRESS
                for callback in self._callbacks:
                    callback.on_progress(self._step, self._window)
            # At a NaN, Estimator's NanTensorHook may end the run without calling end().
            self._record(layers, summarise=first_non_finite or self._step >= self._next_summary)
        if self._locator and first_non_finite:
            self._met_non_finite = True
            step = self._step if closes_step else self._step + 1
            for callback in self._callbacks:
                callback.on_non_finite(step, *self._locator.explain(run["non_finite"]))

    def _record(self, layers: Any, summarise: bool) -> None:
        step, summary, inspection = self._step, None, None
        if self._inspector and layers and self._weights_before is not None:
            if step >= self._next_inspection:
                after = self._read_weights()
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

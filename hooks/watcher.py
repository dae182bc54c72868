"""The hook that measures training, once, for any number of listeners."""

import collections
import time
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import schedule
from hooks.inspection import Inspection, Inspector
from hooks.pulse import Pulse
from hooks.subject import Subject
from hooks.window import Figures, Window


class Listener:
    """Does something with a Watcher's measurements."""

    needs_inspections = False
    needs_non_finite = False
    inspect_next_step = False  # set to ask for an inspection outside the schedule

    def on_graph(self, subject: Subject) -> None: ...

    def on_start(self, step: int) -> None:
        """Training starts, or resumes, with `step` steps done."""

    def on_tick(self, step: int, window: Window) -> None:
        """A few times a second at most, and after the last step."""

    def on_record(self, step: int, figures: Figures | None, inspection: Inspection | None) -> None:
        """A summary is due, or an inspection, or both."""

    def on_non_finite(self, step: int, layer: str | None, what: str, in_batch: bool) -> None: ...

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None: ...

    def on_end(self, step: int) -> None: ...


class _Timed(collections.namedtuple("_Timed", ["pulse", "layers"])):
    """Session.run rebuilds this around its results, and so it learns when the run ended.

    By the time of after_run, an earlier hook may have saved a checkpoint or evaluated.
    """

    made: float

    def __new__(cls, pulse: Any, layers: Any) -> "_Timed":
        self = super().__new__(cls, pulse, layers)
        self.made = time.perf_counter()
        return self


class Watcher(tf.compat.v1.train.SessionRunHook):
    """Uses two sets of fetches, the ordinary and the inspecting: each costs an executor."""

    _TICK_SECONDS = 0.2

    def __init__(
        self,
        listeners: Sequence[Listener],
        *,
        batch_size: int | None = None,
        total_steps: int | None = None,
        summary_every: int | None = None,
        histogram_every: int | None = None,
        loss: tf.Tensor | str | None = None,
    ) -> None:
        self._listeners = listeners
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
        for listener in self._listeners:
            listener.on_evaluation(int(step), numbers)

    def begin(self) -> None:
        subject = Subject(self._loss)
        with tf.name_scope("hooks"):
            locate = any(listener.needs_non_finite for listener in self._listeners)
            self._pulse = Pulse(subject, locate_non_finite=locate)
            inspect = any(listener.needs_inspections for listener in self._listeners)
            self._inspector = Inspector(subject) if inspect else None
            for listener in self._listeners:
                listener.on_graph(subject)
        self._global_step = subject.global_step
        self._is_shared = "/job:ps" in subject.global_step.device  # other workers advance it too
        names = self._pulse.names
        self._closes = names.index("closes_step") if "closes_step" in names else None
        self._ordinary = tf.compat.v1.train.SessionRunArgs(_Timed(self._pulse.vector, ()))

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        self._step = self._summarised = int(session.run(self._global_step))
        self._window = Window(self._pulse.names, self._batch_size)
        self._next_summary = self._summaries.next_after(self._step)
        self._next_inspection = self._inspections.next_after(self._step)
        self._weights_before: dict[str, Any] | None = None
        self._warm = self._met_non_finite = False
        self._next_tick = 0.0
        for listener in self._listeners:
            listener.on_start(self._step)

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        request = self._ordinary
        if self._inspector and self._step + 1 >= self._next_inspection:
            if self._weights_before is None:
                self._weights_before = run_context.session.run(self._inspector.weights)
            fetches = _Timed(self._pulse.vector, self._inspector.fetches)
            request = tf.compat.v1.train.SessionRunArgs(fetches)
        self._started = time.perf_counter()
        return request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        results = run_values.results
        pulse = results.pulse.tolist()
        closes_step = self._closes is None or pulse[self._closes] > 0
        # The first ordinary run builds its executor, and an inspecting one does extra work.
        timed = self._warm and not results.layers
        self._warm = self._warm or not results.layers
        self._window.add(pulse, closes_step, results.made - self._started if timed else None)
        step = self._step + 1
        if closes_step:
            self._step = step = self._step_after(run_context.session)
            if results.made >= self._next_tick:
                self._next_tick = results.made + self._TICK_SECONDS
                for listener in self._listeners:
                    listener.on_tick(step, self._window)
        if self._pulse.locator and pulse[-1] and not self._met_non_finite:
            self._met_non_finite = True
            # Estimator's NanTensorHook may be about to end the run, without calling end().
            self._record(run_context.session, results.layers, closes_step, summarise=True)
            for listener in self._listeners:
                listener.on_non_finite(step, *self._pulse.locator.explain(pulse[-1]))
        elif closes_step and (results.layers or step >= self._next_summary):
            self._record(run_context.session, results.layers, True, step >= self._next_summary)

    def end(self, session: tf.compat.v1.Session) -> None:
        if self._window.steps:
            self._step = int(session.run(self._global_step))
        for listener in self._listeners:
            listener.on_tick(self._step, self._window)
        self._record(session, (), closes_step=True, summarise=True)
        for listener in self._listeners:
            listener.on_end(self._step)

    def _step_after(self, session: tf.compat.v1.Session) -> int:
        # Read beside the train op, the global step may be the old one or the new. So count, and
        # check the count whenever something is about to be written under it.
        is_due = self._step + 1 >= self._next_summary or self._weights_before is not None
        if is_due or self._is_shared:
            return int(session.run(self._global_step))
        return self._step + 1

    def _record(
        self, session: tf.compat.v1.Session, layers: Any, closes_step: bool, summarise: bool
    ) -> None:
        step, figures, inspection = self._step, None, None
        if not closes_step:
            return
        if self._inspector and layers and self._weights_before is not None:
            if step >= self._next_inspection:
                after = session.run(self._inspector.weights)
                inspection = self._inspector.inspect(step, self._weights_before, layers, after)
                self._next_inspection = self._inspections.next_after(step)
            self._weights_before = None
        if summarise and self._window.steps and step > self._summarised:
            figures = self._window.close()
            self._summarised, self._next_summary = step, self._summaries.next_after(step)
        if figures or inspection:
            for listener in self._listeners:
                listener.on_record(step, figures, inspection)
                if listener.inspect_next_step:
                    listener.inspect_next_step, self._next_inspection = False, step + 1


def _is_number(value: Any) -> bool:
    is_text = isinstance(value, str | bytes)
    return not is_text and hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0

"""The time that a run spends waiting for its batch, read from traces of occasional runs."""

import collections
import statistics
from collections.abc import Sequence

import tensorflow as tf

# A trace costs about 4 microseconds an op, so this keeps tracing to 0.1% of the time.
_SECONDS_BETWEEN_TRACES_PER_OP = 0.004
_TRACES_FOR_MEDIAN = 5  # One late batch must not speak for the runs around it.
_WAIT_TO_CONFIRM = 0.1  # of a run; a smaller wait is taken on trust
_RUNS_TO_DRAIN = 20  # The first trace may find batches that were fetched during the start.


class InputWaitTimer:
    """If `needs_trace`, give the next run `trace_options`, and call `measure` just for that run."""

    def __init__(self, input_ops: list[tf.Operation], is_remote: bool) -> None:
        # A server answers only a full trace, which also starts the profiler of any accelerator.
        level = "FULL_TRACE" if is_remote else "SOFTWARE_TRACE"
        self.trace_options = tf.compat.v1.RunOptions(trace_level=level)
        self._names = {op.name for op in input_ops}
        self._traced: collections.deque[tuple[float, float]] = collections.deque(maxlen=100)
        self._run_seconds: collections.deque[float] = collections.deque(maxlen=100)
        self.needs_trace = True

    def measure(self, runs: Sequence[float], metadata: tf.compat.v1.RunMetadata) -> float:
        """The total wait, given the seconds of each run. Untraced runs get the usual fraction."""
        seconds = sum(runs)
        wait = self._read_trace(seconds, metadata) if self.needs_trace else self._fraction * seconds
        self._run_seconds.extend(runs)
        self._until_trace -= seconds
        # Occasional traces miss rare long stalls, and are late to see that an input has caught up.
        has_stalls = sum(self._run_seconds) > 1.5 * self._usual_seconds * len(self._run_seconds)
        has_caught_up = min(runs) < 0.8 * self._usual_wait
        is_due = self._until_trace <= 0
        self.needs_trace = is_due or self._is_unconfirmed or has_stalls or has_caught_up
        return wait

    def _read_trace(self, seconds: float, metadata: tf.compat.v1.RunMetadata) -> float:
        nodes = [node for device in metadata.step_stats.dev_stats for node in device.node_stats]
        micros = [node.op_end_rel_micros for node in nodes if node.node_name in self._names]
        wait = max(micros, default=0) / 1e6
        self._traced.append((wait, seconds))
        latest = list(self._traced)[-_TRACES_FOR_MEDIAN:]
        self._fraction = statistics.median_low(waited / total for waited, total in latest)
        self._usual_wait = statistics.median_low(waited for waited, _ in latest)
        computing = statistics.fmean(total - waited for waited, total in self._traced)
        self._usual_seconds = self._usual_wait + computing
        self._until_trace = len(nodes) * _SECONDS_BETWEEN_TRACES_PER_OP
        if len(self._traced) == 1:
            self._until_trace = min(self._until_trace, _RUNS_TO_DRAIN * seconds)
        has_waited = any(waited > _WAIT_TO_CONFIRM * total for waited, total in latest)
        self._is_unconfirmed = has_waited and len(latest) < _TRACES_FOR_MEDIAN
        return wait

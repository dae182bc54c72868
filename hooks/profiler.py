"""A trace of every op over a range of steps."""

import collections
import json
import logging
import os
from typing import Any

import tensorflow as tf

from hooks.files import write_text

_LOG = logging.getLogger(__name__)
_MOST_STEPS = 100  # A trace viewer chokes on much more.


class ProfilerHook(tf.compat.v1.train.SessionRunHook):
    """Traces steps `first_step` to `last_step`, counted from 1, in Chrome's trace format."""

    def __init__(self, model_dir: str | os.PathLike[str], first_step: int, last_step: int) -> None:
        if not 1 <= first_step <= last_step:
            raise ValueError(
                f"Cannot profile steps {first_step} to {last_step}: give a first step from 1 up, "
                "then a last one."
            )
        if last_step >= first_step + _MOST_STEPS:
            last_step = first_step + _MOST_STEPS - 1
            _LOG.warning("A profile holds %d steps, so it will end at %d.", _MOST_STEPS, last_step)
        self._model_dir = os.fspath(model_dir)
        self._first, self._last = first_step, last_step

    def begin(self) -> None:
        self._global_step = tf.compat.v1.train.get_global_step()

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        self._step = int(session.run(self._global_step))
        self._from = max(self._first, self._step + 1)
        self._spans: list[dict[str, Any]] = []

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs | None:
        self._tracing = self._first <= self._step + 1 <= self._last
        if not self._tracing:
            return None
        options = tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.FULL_TRACE)
        return tf.compat.v1.train.SessionRunArgs(None, options=options)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._step >= self._last:
            return
        if self._tracing:
            for device in run_values.run_metadata.step_stats.dev_stats:
                self._spans += [_span(device.device, n, self._step + 1) for n in device.node_stats]
        # A run is not always a step: see gradient accumulation, and other workers.
        self._step = int(run_context.session.run(self._global_step))
        if self._step >= self._last:
            self.end(run_context.session)

    def end(self, session: tf.compat.v1.Session) -> None:
        spans, self._spans = self._spans, []
        if not spans:
            return
        name = f"steps-{self._from}-{min(self._step, self._last)}.json"
        path = os.path.join(self._model_dir, "profile", name)
        devices = {name: pid for pid, name in enumerate(dict.fromkeys(s["pid"] for s in spans))}
        trace = [
            {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
            for name, pid in devices.items()
        ] + [{**span, "pid": devices[span["pid"]]} for span in spans]
        write_text(path, json.dumps({"traceEvents": trace}))
        times: collections.Counter[str] = collections.Counter()
        for span in spans:
            times[span["name"]] += span["dur"]
        total = max(times.total(), 1)
        slowest = ", ".join(f"{op} {time / total:.0%}" for op, time in times.most_common(3))
        _LOG.info("Most op time went to %s. Open %s in Perfetto for the trace.", slowest, path)


def _span(device: str, node: Any, step: int) -> dict[str, Any]:
    # A label reads "name = Op(inputs)".
    op = node.timeline_label.partition(" = ")[2].partition("(")[0] or node.node_name
    return {
        "ph": "X",
        "name": op,
        "pid": device,
        "tid": node.thread_id,
        "ts": node.all_start_micros,
        "dur": node.all_end_rel_micros,
        "args": {"node": node.node_name, "step": step},
    }

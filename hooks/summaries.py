"""TensorBoard's event files: scalars, histograms and hparams, cut back when a run resumes."""

import contextlib
import json
import math
import os
import socket
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import tensorflow as tf

from hooks.files import Appender, replacing
from hooks.inspection import Inspection
from hooks.scalars import Scalars
from hooks.training_graph import TrainingGraph
from hooks.training_monitor import Callback

Event: TypeAlias = tf.compat.v1.Event
Value: TypeAlias = tf.compat.v1.Summary.Value

_SUFFIX = ".hooks"  # tells our event files from those of Estimator
_HPARAMS_TAG = "_hparams_/session_start_info"


class TensorBoardWriter(Callback):
    def __init__(
        self,
        model_dir: str,
        *,
        scalars: bool = False,
        histograms: bool = False,
        hparams: Mapping[str, Any] | None = None,
    ) -> None:
        self.needs_inspections = scalars or histograms
        self._model_dir = model_dir
        self._scalars, self._histograms, self._hparams = scalars, histograms, hparams
        self._file = EventFile(model_dir)
        self._newest_evaluation = math.inf  # No later step can have been evaluated already.

    def on_graph(self, graph: TrainingGraph) -> None:
        self._norm_is_recorded = getattr(graph.update, "norm_before_clipping", None) is not None

    def on_start(self, step: int) -> None:
        self._file.close()
        kept = rewind(self._model_dir, step)
        for folder in self._evaluation_folders():
            rewind(folder, step)
        self._newest_evaluation = step
        if self._hparams is not None and (step == 0 or (_HPARAMS_TAG, 0) not in kept):
            self._file.add(0, _hparams_values(self._hparams, self._model_dir))
            if (_HPARAMS_TAG, 0) in kept:
                self._remove_repeats([self._model_dir])

    def on_record(self, step: int, summary: Scalars | None, inspection: Inspection | None) -> None:
        values = []
        if self._scalars:
            scalars = {k: v for k, v in (summary or {}).items() if not k.startswith("window/")}
            if inspection:
                scalars["parameter_norm"] = inspection.record["parameter_norm"]
                if not self._norm_is_recorded and "gradient_norm" in inspection.record:
                    scalars["gradient_norm/before_clipping"] = inspection.record["gradient_norm"]
            values += [Value(tag=tag, simple_value=x) for tag, x in scalars.items()]
        if self._histograms and inspection:
            values += _layer_values(inspection)
        if values:
            self._file.add(step, values)

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        values = [Value(tag=f"evaluation/{k}", simple_value=v) for k, v in metrics.items()]
        self._file.add(step, values)
        self._file.flush()
        if step <= self._newest_evaluation:
            self._remove_repeats([self._model_dir, *self._evaluation_folders()])
        self._newest_evaluation = max(self._newest_evaluation, step)

    def on_end(self, step: int) -> None:
        self._file.flush()

    def _remove_repeats(self, folders: list[str]) -> None:
        self._file.close()
        for folder in folders:
            rewind(folder, None)

    def _evaluation_folders(self) -> list[str]:
        """Estimator.evaluate writes to eval, or to eval_NAME."""
        names = [name.rstrip("/") for name in tf.io.gfile.listdir(self._model_dir)]
        return [os.path.join(self._model_dir, n) for n in names if n.partition("_")[0] == "eval"]


def _layer_values(inspection: Inspection) -> Iterator[Value]:
    for tag, histogram in inspection.histograms.items():
        if histogram.count:
            yield Value(tag=tag, histo=histogram.to_proto())
    for name, stats in inspection.record["variables"].items():
        if math.isfinite(stats["update_ratio"]):
            yield Value(tag=f"update_ratio/{name}", simple_value=stats["update_ratio"])
    for name, stats in inspection.record["activations"].items():
        yield Value(tag=f"zero_share/{name}", simple_value=stats["zero_share"])


def _hparams_values(hparams: Mapping[str, Any], trial: str) -> list[Value]:
    # With no experiment declared, the tab infers its columns, and so can compare unlike models.
    from tensorboard.plugins.hparams import summary_v2

    plain = {
        name: value if isinstance(value, int | float | str) else json.dumps(value, default=str)
        for name, value in hparams.items()
    }
    summary = summary_v2.hparams_pb(plain, trial_id=trial)
    return list(tf.compat.v1.Summary.FromString(summary.SerializeToString()).value)


class EventFile(Appender):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, self._open)

    def add(self, step: int, values: list[Value]) -> None:
        event = Event(wall_time=time.time(), step=step, summary={"value": values})
        self.write(event.SerializeToString())

    def _open(self) -> tf.io.TFRecordWriter:
        # Readers take files in the order of their names; this one follows Estimator's own.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = f"events.out.tfevents.{seconds}.{socket.gethostname()}.{nanoseconds:09}{_SUFFIX}"
        writer = tf.io.TFRecordWriter(os.path.join(self._folder, name))
        writer.write(Event(wall_time=seconds, file_version="brain.Event:2").SerializeToString())
        return writer


def rewind(folder: str, step: int | None) -> set[tuple[str, int]]:
    """Removes what lies after `step`, and all but the last value of a tag at any one step.

    A restart marker would ask readers to do this, but not all of them do.
    Returns the tags and steps that remain.
    """
    seen: set[tuple[str, int]] = set()
    names = tf.io.gfile.listdir(folder) if tf.io.gfile.isdir(folder) else []
    names = sorted((name for name in names if "tfevents" in name), reverse=True)
    maybe_open = next((name for name in names if not name.endswith(_SUFFIX)), None)
    for name in names:
        path = os.path.join(folder, name)
        events, torn = _read(path)
        changed = torn and name != maybe_open  # Estimator's writer may be in mid-event.
        kept = []
        for event in reversed(events):
            fresh = [value for value in event.summary.value if (value.tag, event.step) not in seen]
            if event.summary.value and ((step is not None and event.step > step) or not fresh):
                changed = True
                continue
            if len(fresh) < len(event.summary.value):
                changed = True
                event = Event(wall_time=event.wall_time, step=event.step, summary={"value": fresh})
            seen.update((value.tag, event.step) for value in fresh)
            kept.append(event)
        if changed:
            with (
                _estimator_writer_closed(path) if name == maybe_open else contextlib.nullcontext(),
                replacing(path) as temporary,
                tf.io.TFRecordWriter(temporary) as writer,
            ):
                for event in reversed(kept):
                    writer.write(event.SerializeToString())
    return seen


@contextlib.contextmanager
def _estimator_writer_closed(path: str) -> Iterator[None]:
    """Estimator keeps a writer open for the life of the process; it must move to a new file."""
    if os.path.basename(path).startswith(f"events.out.tfevents.{int(time.time())}."):
        time.sleep(1)  # Files are named by the second, and the new one would overwrite this one.
    with tf.Graph().as_default():
        writer = tf.compat.v1.summary.FileWriterCache.get(os.path.dirname(path))
    writer.close()
    try:
        yield
    finally:
        writer.reopen()


def _read(path: str) -> tuple[list[Event], bool]:
    """The events, and whether the file ends in a torn one."""
    events = []
    try:
        for event in tf.compat.v1.train.summary_iterator(path):
            events.append(event)
    except tf.errors.DataLossError:
        return events, True
    return events, False

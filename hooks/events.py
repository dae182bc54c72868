"""TensorBoard's event files: writing them, and cutting them back when a run resumes."""

import contextlib
import os
import socket
import time
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import tensorflow as tf

from hooks.files import FlushTimer, replacing

Event: TypeAlias = tf.compat.v1.Event
Value: TypeAlias = tf.compat.v1.Summary.Value

_OURS = ".hooks"


class EventFile:
    """Writes in the caller's thread, so that a full disk is the caller's exception."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._writer: tf.io.TFRecordWriter | None = None
        self._timer = FlushTimer(folder)

    def add(self, step: int, values: Iterable[Value]) -> None:
        event = Event(wall_time=time.time(), step=step)
        event.summary.value.extend(values)
        if self._writer is None:
            self._writer = self._open()
        self._writer.write(event.SerializeToString())
        if self._timer.due():
            self._writer.flush()

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.flush()

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _open(self) -> tf.io.TFRecordWriter:
        tf.io.gfile.makedirs(self._folder)
        # Readers take files in the order of their names; this one follows Estimator's own.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = f"events.out.tfevents.{seconds}.{socket.gethostname()}.{nanoseconds:09}{_OURS}"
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
    maybe_open = next((name for name in names if not name.endswith(_OURS)), None)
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
            with _estimator_writer_closed(path) if name == maybe_open else contextlib.nullcontext():
                _rewrite(path, reversed(kept))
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


def _rewrite(path: str, events: Iterable[Event]) -> None:
    with replacing(path) as temporary, tf.io.TFRecordWriter(temporary) as writer:
        for event in events:
            writer.write(event.SerializeToString())

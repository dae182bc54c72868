"""The few numbers that are read on every run. They travel as one vector: each fetch has a cost."""

import functools
import os

import tensorflow as tf

from hooks.nonfinite import Locator
from hooks.subject import Subject

_FROM_UPDATE = (
    "closes_step",
    "learning_rate",
    "norm_before_clipping",
    "norm_after_clipping",
    "clipped",
    "skipped",
)


class Pulse:
    def __init__(self, subject: Subject, *, locate_non_finite: bool) -> None:
        values = {f"loss/{name}": _mean(tensors) for name, tensors in subject.losses.items()}
        for name in _FROM_UPDATE:
            if (tensor := getattr(subject.update, name, None)) is not None:
                values[name] = _scalar(tensor)
        if subject.input_ops and _can_tell_time():
            values["input_wait"] = _scalar(_input_wait(subject.input_ops))
        self.locator = None
        if locate_non_finite:
            watched = values["loss/total"] + values.get("norm_before_clipping", 0.0)
            self.locator = Locator(subject, tf.math.is_finite(watched))
            values["non_finite"] = self.locator.code
        self.names = list(values)
        self.vector = tf.stack(list(values.values()))


def _scalar(value: tf.Tensor) -> tf.Tensor:
    value = tf.cast(value, tf.float32)
    return value if value.shape.rank == 0 else tf.reduce_mean(value)


def _mean(tensors: list[tf.Tensor]) -> tf.Tensor:
    return _scalar(tensors[0] if len(tensors) == 1 else tf.stack([_scalar(t) for t in tensors]))


def _input_wait(input_ops: list[tf.Operation]) -> tf.Tensor:
    """Seconds from the start of the run until its batch is there, by this worker's clock."""
    host = tf.DeviceSpec.from_string(input_ops[0].device).replace(device_type="CPU", device_index=0)
    with tf.device(host.to_string()):
        start = tf.timestamp()
        arrivals = []
        for op in input_ops:
            op._add_control_input(start.op)
            with tf.control_dependencies([op]):
                arrivals.append(tf.timestamp())
            for output in op.outputs:
                _hold_back(output, until=arrivals[-1])
        return functools.reduce(tf.maximum, arrivals) - start


def _hold_back(batch: tf.Tensor, until: tf.Tensor) -> None:
    """Without this, and with few threads, the clock is read only after the model's own ops.

    The edge goes on a copy of the batch: on the first layer itself, it would keep it from fusing.
    """
    consumers = batch.consumers()
    with tf.control_dependencies([until]), tf.device(batch.device):
        held = tf.identity(batch)
    for consumer in consumers:
        for index, tensor in enumerate(list(consumer.inputs)):
            if tensor is batch:
                consumer._update_input(index, held)


def _can_tell_time() -> bool:
    """TensorFlow refuses timestamps while op determinism is on, and has no getter for that."""
    # A session of our own would fix the process's thread pools ahead of the user's settings.
    with tf.Graph().as_default():
        try:
            tf.random.uniform([])
        except RuntimeError:  # With determinism on, a random op must have a seed.
            return False
    return os.environ.get("TF_DETERMINISTIC_OPS", "0").lower() in ("0", "false", "")

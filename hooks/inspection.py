"""A close look at one step: the gradients, weights, updates and activations of every layer."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from hooks import signals
from hooks.histogram import Histogram, sum_of_squares
from hooks.training_graph import TrainingGraph, name_of

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
# Weights and activations beyond this many values are sampled evenly. Gradients never are.
_HISTOGRAM_SAMPLE = 1 << 15
_UPDATE_SAMPLE = 1 << 17  # more, since a step may change only a few rows of an embedding
# A unit is dead if it did not fire in any of this many inspected batches.
_BATCHES_FOR_DEATH = 3


@dataclasses.dataclass(frozen=True)
class Inspection:
    histograms: dict[str, Histogram]  # by TensorBoard tag
    record: dict[str, Any]  # a line of layers.jsonl


class Inspector:
    """Fetch `weights` before and after the step, in runs of their own, and `fetches` with it."""

    def __init__(self, graph: TrainingGraph) -> None:
        self._shapes = {name_of(v): v.shape.as_list() for v in graph.trained}
        self._rectified = {a.name for a in graph.activations if a.rectified}
        self._fired: dict[str, collections.deque[tuple[np.ndarray, int]]] = {
            name: collections.deque(maxlen=_BATCHES_FOR_DEATH) for name in self._rectified
        }
        self.weights = {name_of(v): _weights(v) for v in graph.trained}
        gradients = {name: g for name, g in graph.gradients.items() if g is not None}
        self.fetches = {
            "gradients": {name: _summed_rows(g) for name, g in gradients.items()},
            "activations": {a.name: a.values for a in graph.activations},
        }

    def inspect(
        self, step: int, before: dict[str, Any], fetched: dict[str, Any], after: dict[str, Any]
    ) -> Inspection:
        histograms: dict[str, Histogram] = {}
        variables, activations = {}, {}
        with np.errstate(all="ignore"):
            for name, shape in self._shapes.items():
                histograms[f"weights/{name}"] = _sampled(after[name]["sample"], shape)
                variables[name] = {"shape": shape, **_weight_stats(before[name], after[name])}
                if (gradient := fetched["gradients"].get(name)) is not None:
                    histogram = Histogram(gradient, zeros=math.prod(shape) - gradient.size)
                    histograms[f"gradients/{name}"] = histogram
                    variables[name]["gradient_norm"] = histogram.norm
                    variables[name]["gradient_magnitudes"] = histogram.magnitudes(QUANTILES)
            for name, values in fetched["activations"].items():
                if np.size(values):
                    histograms[f"activations/{name}"] = _sampled(values, np.shape(values))
                    activations[name] = self._activation_stats(name, np.atleast_1d(values))
        record = {"step": step, "parameter_norm": _joint_norm(variables, "weight_norm")}
        if fetched["gradients"]:
            record["gradient_norm"] = _joint_norm(variables, "gradient_norm")
        return Inspection(
            histograms, {**record, "variables": variables, "activations": activations}
        )

    def _activation_stats(self, name: str, values: np.ndarray) -> dict[str, float]:
        active = (values != 0).reshape(-1, values.shape[-1])  # [rows, units]
        stats = {"zero_share": 1 - np.count_nonzero(active) / active.size}
        if name in self._rectified and values.ndim > 1:
            batches = self._fired[name]
            if batches and batches[-1][0].size != active.shape[1]:
                batches.clear()  # The last axis is no fixed set of units.
            batches.append((active.any(axis=0), len(active)))
            alive = np.any([fired for fired, _ in batches], axis=0)
            stats["units"] = alive.size
            stats["dead_units"] = alive.size - int(np.count_nonzero(alive))
            stats["batches"] = len(batches)
            stats["rows"] = sum(rows for _, rows in batches)
        return stats


def _weights(variable: tf.Variable) -> dict[str, tf.Tensor]:
    value = tf.convert_to_tensor(variable)
    shape = variable.shape.as_list()
    stride = _stride(shape, math.prod(shape) / _UPDATE_SAMPLE)
    if stride == 1:
        return {"sample": value}
    with tf.device(value.device):
        flat = tf.reshape(tf.cast(value, tf.float32), [-1])
        return {"sample": flat[::stride], "half_squares": tf.nn.l2_loss(flat)}


def _sampled(values: np.ndarray, shape: Sequence[int]) -> Histogram:
    """`values` may be a sample already, of a tensor of that shape."""
    stride = _stride(shape, np.size(values) / _HISTOGRAM_SAMPLE)
    return Histogram(np.reshape(values, -1)[::stride])


def _stride(shape: Sequence[int], at_least: float) -> int:
    """Shares no factor with the size, or it would keep to a few columns."""
    size, stride = math.prod(shape), max(1, math.ceil(at_least))
    while math.gcd(stride, size) > 1:
        stride += 1
    return stride


def _summed_rows(gradient: signals.Gradient) -> tf.Tensor:
    """A dense gradient as it is; of a sparse one, the rows of its dense sum that it touches."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    with tf.device(gradient.values.device):
        rows, places = tf.unique(gradient.indices)
        return tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))


def _weight_stats(before: dict[str, Any], after: dict[str, Any]) -> dict[str, float]:
    old, new = (np.asarray(each["sample"], np.float64).reshape(-1) for each in (before, after))
    squares = 2 * float(after["half_squares"]) if "half_squares" in after else sum_of_squares(new)
    size = sum_of_squares(old)
    return {
        "weight_norm": math.sqrt(squares),
        "update_ratio": math.sqrt(sum_of_squares(new - old) / size) if size else math.nan,
    }


def _joint_norm(variables: dict[str, dict[str, Any]], key: str) -> float:
    return math.hypot(*(stats[key] for stats in variables.values() if key in stats))

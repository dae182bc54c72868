"""Locates the first NaN or infinity of a step, in the step itself: its batch may not come again."""

import collections
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from hooks.training_graph import TrainingGraph, layer_of, name_of

_Candidate = tuple[str | None, str, tf.Tensor]  # the layer, a description, and the tensor


class NonFiniteLocator:
    """`code` is a float32 scalar: zero on a finite step, for which nothing is searched."""

    def __init__(self, graph: TrainingGraph, is_finite: tf.Tensor) -> None:
        candidates = _forward_candidates(graph) + _backward_candidates(graph)
        self._places = [each[:2] for each in candidates] + [(None, "the gradient norm")]
        inputs = [t for op in graph.input_ops for t in op.outputs if t.dtype.is_floating]

        # An op runs only if all its inputs come. tf.cond would add a Switch for each candidate.
        if_not_finite, if_finite = tf.raw_ops.Switch(data=0.0, pred=is_finite)
        search = _search([tensor for *_, tensor in candidates], inputs, if_not_finite)
        self.code = tf.raw_ops.Merge(inputs=[search, if_finite]).output

    def explain(self, code: float) -> tuple[str | None, str, bool]:
        """The layer, the tensor, and whether the batch itself held a non-finite value."""
        return *self._places[int(abs(code)) - 1], code < 0


def _search(candidates: list[tf.Tensor], inputs: list[tf.Tensor], gate: tf.Tensor) -> tf.Tensor:
    """The number of the first bad candidate, counted from 1. It is negative if an input is bad."""
    tensors = [*candidates, *inputs]
    by_device = collections.defaultdict(list)  # so that no tensor has to travel
    for place, tensor in enumerate(tensors):
        by_device[tensor.device].append(place)

    def are_finite(device: str, places: list[int]) -> tf.Tensor:
        with tf.device(device):
            return _as_one_op(lambda: tf.stack([_all_finite(tensors[i]) for i in places]), gate)

    parts = [are_finite(*item) for item in by_device.items()]

    def code() -> tf.Tensor:
        finite = tf.gather(tf.concat(parts, 0), np.argsort(np.concatenate([*by_device.values()])))
        bad = tf.where(tf.concat([~finite[: len(candidates)], [True]], 0))
        place = tf.cast(bad[0, 0] + 1, tf.float32)
        return tf.where(tf.reduce_all(finite[len(candidates) :]), place, -place)

    return _as_one_op(code, gate)


def _as_one_op(build: Callable[[], tf.Tensor], gate: tf.Tensor) -> tf.Tensor:
    """The executor visits every op of a branch at every step, even if it is not taken."""
    function = tf.function(
        lambda _: build(), autograph=False, experimental_attributes={"_noinline": True}
    )
    return function.get_concrete_function(gate)(gate)  # also under run_functions_eagerly


def _forward_candidates(graph: TrainingGraph) -> list[_Candidate]:
    candidates: list[_Candidate] = [
        (activation.name, f"the output of {activation.name}", activation.values)
        for activation in graph.activations
    ]
    if not graph.update:
        # An optimizer that skips no step writes a bad gradient into the weights.
        names = {name_of(variable) for variable in graph.trained}
        for op in graph.forward_ops:
            if op.type == "ReadVariableOp" and (name := op.inputs[0].op.name) in names:
                candidates.append((layer_of(name), f"the variable {name}", op.outputs[0]))
    order = {op: index for index, op in enumerate(graph.forward_ops)}
    candidates.sort(key=lambda candidate: order.get(candidate[2].op, len(order)))
    for name, tensors in sorted(graph.losses.items(), key=lambda item: item[0] == "total"):
        what = "the loss" if name == "total" else f"the {name} loss"
        candidates += [(None, what, tensor) for tensor in tensors]
    return candidates


def _backward_candidates(graph: TrainingGraph) -> list[_Candidate]:
    if not graph.update:
        return []  # Derived gradients would cost every step a second backward pass.
    return [
        (layer_of(name), f"the gradient of {name}", getattr(gradient, "values", gradient))
        for name, gradient in reversed(graph.gradients.items())
        if gradient is not None
    ]


def _all_finite(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(tf.math.is_finite(tensor))

"""Locates the first NaN or infinity of a step, in the step itself: its batch may not come again."""

import tensorflow as tf

from hooks.training_graph import TrainingGraph, layer_of, name_of

_Candidate = tuple[str | None, str, tf.Tensor]  # the layer, a description, and the tensor


class NonFiniteLocator:
    """`code` is a float32 scalar: zero on a finite step, for which nothing is searched."""

    def __init__(self, graph: TrainingGraph, is_finite: tf.Tensor) -> None:
        candidates = _forward_candidates(graph) + _backward_candidates(graph)
        self._places = [each[:2] for each in candidates] + [(None, "the gradient norm")]
        inputs = [t for op in graph.input_ops for t in op.outputs if t.dtype.is_floating]

        def search() -> tf.Tensor:
            finite = tf.stack([*(_all_finite(tensor) for *_, tensor in candidates), False])
            place = tf.cast(tf.where(~finite)[0, 0] + 1, tf.float32)
            finite_inputs = tf.reduce_all([True, *(_all_finite(tensor) for tensor in inputs)])
            return tf.where(finite_inputs, place, -place)

        self.code = tf.cond(is_finite, lambda: tf.constant(0.0), search)

    def explain(self, code: float) -> tuple[str | None, str, bool]:
        """The layer, the tensor, and whether the batch itself held a non-finite value."""
        return *self._places[int(abs(code)) - 1], code < 0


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

"""Locates the first NaN or infinity of a step, in the step itself: its batch may not come again."""

import tensorflow as tf

from hooks.subject import Subject, layer_of, name_of


class Locator:
    """`code` is a float32 scalar: zero on a sound step, for which nothing is searched."""

    def __init__(self, subject: Subject, is_sound: tf.Tensor) -> None:
        suspects = _forward_suspects(subject) + _backward_suspects(subject)
        self._places = [(layer, what) for layer, what, _ in suspects]
        inputs = [t for op in subject.input_ops for t in op.outputs if t.dtype.is_floating]

        def search() -> tf.Tensor:
            sound = tf.stack([*(_all_finite(tensor) for *_, tensor in suspects), False])
            place = tf.cast(tf.where(~sound)[0, 0] + 1, tf.float32)
            sound_inputs = tf.reduce_all([True, *(_all_finite(tensor) for tensor in inputs)])
            return tf.where(sound_inputs, place, -place)

        self.code = tf.cond(is_sound, lambda: tf.constant(0.0), search)

    def explain(self, code: float) -> tuple[str | None, str, bool]:
        """The layer, the tensor, and whether the batch itself held a non-finite value."""
        layer, what = [*self._places, (None, "the gradient norm")][int(abs(code)) - 1]
        return layer, what, code < 0


_Suspect = tuple[str | None, str, tf.Tensor]


def _forward_suspects(subject: Subject) -> list[_Suspect]:
    suspects: list[_Suspect] = [
        (activation.name, f"the output of {activation.name}", activation.values)
        for activation in subject.activations
    ]
    if not subject.update:
        # An optimizer that skips no step writes a bad gradient into the weights.
        names = {name_of(variable) for variable in subject.trained}
        for op in subject.forward_ops:
            if op.type == "ReadVariableOp" and (name := op.inputs[0].op.name) in names:
                suspects.append((layer_of(name), f"the variable {name}", op.outputs[0]))
    order = {op: index for index, op in enumerate(subject.forward_ops)}
    suspects.sort(key=lambda suspect: order.get(suspect[2].op, len(order)))
    for name, tensors in sorted(subject.losses.items(), key=lambda item: item[0] == "total"):
        what = "the loss" if name == "total" else f"the {name} loss"
        suspects += [(None, what, tensor) for tensor in tensors]
    return suspects


def _backward_suspects(subject: Subject) -> list[_Suspect]:
    if not subject.update:
        return []  # Derived gradients would cost every step a second backward pass.
    return [
        (layer_of(name), f"the gradient of {name}", getattr(gradient, "values", gradient))
        for name, gradient in reversed(subject.gradients.items())
        if gradient is not None
    ]


def _all_finite(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(tf.math.is_finite(tensor))

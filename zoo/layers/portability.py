"""Graphs for ONNX and LiteRT, whose converters cannot follow a loop's `TensorArray`s."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

_REQUIRED = ("zoo", "portable")


def require() -> None:
    """Of the current graph, which must then not train."""
    tf.compat.v1.add_to_collection(_REQUIRED, True)


def is_required() -> bool:
    return bool(tf.compat.v1.get_collection(_REQUIRED))


def unquantized(weights: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Weights that 8 bits cannot hold. If they seem to depend on an input, they are left alone."""
    return (
        weights + tf.cast(tf.minimum(tf.size(length), 0), weights.dtype)
        if is_required()
        else weights
    )


def scan(
    step: Callable[[tf.Tensor, Any], tf.Tensor], inputs: Any, state: tf.Tensor, **options: Any
) -> tf.Tensor:
    """`tf.scan`, with one tensor for its state."""
    if not is_required():
        return tf.scan(step, inputs, state, **options)
    count, reverse = tf.shape(tf.nest.flatten(inputs)[0])[0], options.get("reverse")

    def body(done: tf.Tensor, state: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, ...]:
        at = count - 1 - done if reverse else done
        state = step(state, tf.nest.map_structure(lambda x: tf.gather(x, at), inputs))
        return done + 1, state, tf.concat([states, tf.expand_dims(state, 0)], axis=0)

    shapes = (tf.TensorShape([]), state.shape, tf.TensorShape([None, *state.shape]))
    start = (0, state, tf.expand_dims(state, 0))
    states = tf.while_loop(lambda done, *_: done < count, body, start, shapes)[2][1:]
    return tf.gather(states, count - 1 - tf.range(count)) if reverse else states

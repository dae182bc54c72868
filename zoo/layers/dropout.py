"""Dropout (Srivastava et al., 2014), with stateless masks."""

from collections.abc import Sequence

import tensorflow as tf

from zoo.layers.randomness import step_key


def dropout(
    x: tf.Tensor, rate: float, training: bool, name: str, *, shared_axes: Sequence[int] = ()
) -> tf.Tensor:
    """One mask serves the whole of each of `shared_axes`, such as every step of a sequence."""
    if not training or not rate:
        return x
    shape = [
        1 if axis in shared_axes else size for axis, size in enumerate(tf.unstack(tf.shape(x)))
    ]
    kept = tf.random.stateless_uniform(shape, step_key(f"{name}/dropout")) >= rate
    return x * tf.cast(tf.cast(kept, tf.float32) / (1 - rate), x.dtype)


def drop_ids(
    ids: tf.Tensor, unknown: tf.Tensor | int, rate: tf.Tensor | float, training: bool, name: str
) -> tf.Tensor:
    """Replaces ids at random, which teaches the model what to do with an unknown one."""
    if not training:
        return ids
    dropped = tf.random.stateless_uniform(tf.shape(ids), step_key(f"{name}/drop_ids")) < rate
    return tf.where(dropped, tf.cast(unknown, ids.dtype), ids)

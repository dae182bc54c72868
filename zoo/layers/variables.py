"""Variables. They are always float32, and their first values depend on seed and name alone."""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from zoo.hparams import HParams
from zoo.kernels import library
from zoo.layers.randomness import fixed_key

Shape = Sequence[int]
Initializer = Callable[[Shape, tf.Tensor], tf.Tensor]  # from a shape and a random key


def variable(
    name: str, shape: Shape, initializer: Initializer, *, trainable: bool = True
) -> tf.Variable:
    full_name = f"{tf.compat.v1.get_variable_scope().name}/{name}"
    return tf.compat.v1.get_variable(
        name,
        shape,
        tf.float32,
        lambda *_, **__: initializer(shape, fixed_key(full_name)),
        trainable=trainable,
        use_resource=True,
    )


def constant(value: float) -> Initializer:
    return lambda shape, key: tf.fill(shape, value)


def uniform(limit: float) -> Initializer:
    return lambda shape, key: tf.random.stateless_uniform(shape, key, -limit, limit)


def normal(deviation: float) -> Initializer:
    return lambda shape, key: tf.random.stateless_normal(shape, key, stddev=deviation)


def glorot(shape: Shape, key: tf.Tensor) -> tf.Tensor:
    """For a kernel [..., inputs, outputs] (Glorot and Bengio, 2010)."""
    fans = math.prod(shape[:-2]) * (shape[-2] + shape[-1])
    return uniform(math.sqrt(6 / fans))(shape, key)


def compute_dtype(hparams: HParams, training: bool) -> tf.DType:
    """A layer computes in its input's type, and casts its float32 weights to it.

    Evaluation and exports always use float32, which every server can run.
    """
    is_as_asked = training and not library.keeps_float32()
    return tf.as_dtype(hparams.precision) if is_as_asked else tf.float32

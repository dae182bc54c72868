"""How a backbone says which of a checkpoint's tensors make each of its variables."""

import dataclasses
import functools
from collections.abc import Callable

import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class WeightSource:
    """How a variable's first value is made of a checkpoint's tensors."""

    names: tuple[str, ...]
    convert: Callable[..., tf.Tensor] = tf.identity


WeightSources = dict[str, WeightSource]  # by the variable's name


def linear(ours: str, *theirs: str) -> WeightSources:
    """PyTorch's layers, which are transposed. Several on one input become one."""
    weights, biases = (tuple(f"{name}.{part}" for name in theirs) for part in ("weight", "bias"))
    return {
        f"{ours}/kernel": WeightSource(weights, lambda *each: tf.transpose(tf.concat(each, 0))),
        f"{ours}/bias": WeightSource(biases, lambda *each: tf.concat(each, 0)),
    }


def as_it_is(ours: str, theirs: str, **parts: str) -> WeightSources:
    return {f"{ours}/{name}": WeightSource((f"{theirs}.{part}",)) for name, part in parts.items()}


norm = functools.partial(as_it_is, scale="weight", offset="bias")
table = functools.partial(as_it_is, table="weight")

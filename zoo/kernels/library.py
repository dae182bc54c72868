"""Loads the kernels, and says where they may be used."""

import functools
import logging
from typing import Any

import tensorflow as tf

from zoo.kernels import build

_ALLOWED = ("zoo", "kernels")
_COARSE = ("zoo", "coarse products")

_log = logging.getLogger(__name__)


def allow(precision: str = "float32") -> None:
    """Lets the current graph use them. It must never be exported, nor differentiated twice.

    On a CPU its tensors then stay in float32, and bfloat16 is only for the factors of products.
    """
    if is_usable():
        tf.compat.v1.add_to_collection(_ALLOWED, True)
    if has_only_cpus():
        tf.compat.v1.add_to_collection(_COARSE, precision == "bfloat16" and gain_from_bfloat16())


def gain_from_bfloat16() -> bool:
    """AMD's instruction for it does twice the work of float32's. Intel's does no more."""
    return is_usable() and {"avx512_bf16", "sse4a"} <= set(build.processor_flags().split())


def keeps_float32() -> bool:
    return bool(tf.compat.v1.get_collection(_COARSE))


def is_coarse() -> bool:
    """Whether products may round their factors to bfloat16."""
    return any(tf.compat.v1.get_collection(_COARSE))


def is_usable() -> bool:
    return has_only_cpus() and ops() is not None


def has_only_cpus() -> bool:
    return all(device.device_type == "CPU" for device in tf.config.list_physical_devices())


def suit(x: tf.Tensor) -> bool:
    """Whether a kernel is to take this input."""
    return x.dtype == tf.float32 and bool(tf.compat.v1.get_collection(_ALLOWED))


@functools.cache
def ops() -> Any:
    """A module with a function for each op, or None."""
    try:
        library = build.start().result()
        return None if library is None else tf.load_op_library(str(library))
    except build.KernelBuildError as error:
        reason = str(error)
    except tf.errors.OpError as error:
        reason = f"{error.message}; delete that file, or try another XDG_CACHE_HOME or CXX"
    _log.warning("training without the fused kernels, which is slower: %s", reason)
    return None


def shaped(x: tf.Tensor, shape: Any) -> tf.Tensor:
    """The ops leave their outputs' static shapes to their callers."""
    x.set_shape(shape)
    return x


def gradients_of_first(op: tf.Operation, *gradients: tf.Tensor) -> list[tf.Tensor | None]:
    """For an op whose other inputs have none."""
    known = [shaped(gradient, x.shape) for gradient, x in zip(gradients, op.inputs, strict=False)]
    return known + [None] * (len(op.inputs) - len(known))

"""The builder's own variables, all named `train_op/...`, and ordered access to any variable.

Reads and writes are raw ops on a handle. So a read is never a cached value, it obeys control
dependencies, and under a strategy it touches one copy without a cross-replica call.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

PREFIX = "train_op/"


def name_of(variable: tf.Variable) -> str:
    return variable.name.removesuffix(":0")


def is_state(variable_name: str) -> bool:
    """Whether this is the builder's variable rather than the model's."""
    return variable_name.startswith(PREFIX)


def slot_name(kind: str, variable_name: str) -> str:
    return f"{PREFIX}{kind}/{variable_name}"


def has_handle(variable: tf.Variable) -> bool:
    """False for TensorFlow 1's reference variables, whose reads cannot be ordered."""
    return hasattr(type(variable), "handle")


def read(variable: tf.Variable) -> tf.Tensor:
    value = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
    value.set_shape(variable.shape)
    return value


def assign(variable: tf.Variable, value: Any) -> tf.Operation:
    value = tf.convert_to_tensor(value, variable.dtype)
    return tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


def add(variable: tf.Variable, value: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.AssignAddVariableOp(resource=variable.handle, value=value)


def when(condition: tf.Tensor, writes: Callable[[], Iterable[tf.Operation]]) -> tf.Tensor:
    """Runs the ops that `writes` builds only if the condition holds."""

    def run() -> tf.Tensor:
        with tf.control_dependencies(list(writes())):
            return tf.constant(True)

    return tf.cond(condition, run, lambda: tf.constant(False))


@contextlib.contextmanager
def top_level() -> Iterator[None]:
    """Leaves every branch, loop, control dependency and name scope."""
    with tf.init_scope(), tf.compat.v1.get_default_graph().name_scope(None):
        yield


def create(name: str, initial: Callable[[], tf.Tensor], **options: Any) -> tf.Variable:
    with top_level():
        return tf.compat.v1.Variable(
            initial, name=name, trainable=False, use_resource=True, **options
        )


class State:
    """One train op's variables. Each is made on first use, and is checkpointed."""

    def __init__(self, index: int) -> None:
        self._suffix = f"_{index}" if index else ""
        self._variables: dict[str, tf.Variable] = {}

    def shared(self, name: str, initial: Any, dtype: tf.DType = tf.float32) -> tf.Variable:
        """State that belongs to no one variable."""
        name = f"{PREFIX}{name}{self._suffix}"
        if name not in self._variables:
            self._variables[name] = create(name, lambda: tf.constant(initial, dtype))
        return self._variables[name]

    def slot(
        self,
        kind: str,
        variable: tf.Variable,
        initial: Callable[[], tf.Tensor] | None = None,
        **options: Any,
    ) -> tf.Variable:
        """State that lives beside a variable. It starts as zeros of that variable's shape."""
        name = slot_name(kind, name_of(variable))
        if name not in self._variables:
            initial = initial or (lambda: tf.zeros(variable.shape, variable.dtype))
            with top_level(), tf.distribute.get_strategy().extended.colocate_vars_with(variable):
                self._variables[name] = create(name, initial, **options)
        return self._variables[name]

"""The cross-replica calls. Without a strategy, each of them is a plain call."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from zoo.train_op.batch import Batch

_Result = TypeVar("_Result")
# A strategy would otherwise rewrite the source of everything that these functions call.
_as_written = tf.autograph.experimental.do_not_convert


def once(function: Callable[..., _Result], *per_replica: Any) -> _Result:
    """Calls `function(strategy, *values)` once for all replicas, and gives each the result."""
    return tf.distribute.get_replica_context().merge_call(_as_written(function), args=per_replica)


def add_up(
    strategy: tf.distribute.Strategy, batch: Batch, variables: Sequence[tf.Variable]
) -> Batch:
    """Leaves the sums over the replicas beside every copy of the variables."""
    step = tf.compat.v1.train.get_global_step()
    pairs = [(batch.loss, step), (batch.weight, step)]
    pairs += zip(batch.gradients, variables, strict=True)
    loss, weight, *gradients = strategy.extended.batch_reduce_to(tf.distribute.ReduceOp.SUM, pairs)
    return Batch(loss, weight, gradients)


def for_each_copy(
    strategy: tf.distribute.Strategy, update: Callable[[Batch], _Result], sums: Batch
) -> list[_Result]:
    """Builds the update for each copy of the variables. Inside it, a handle is that copy's."""
    results: list[_Result] = []
    build = _as_written(lambda _, *local: results.append(update(Batch(*local))))
    step = tf.compat.v1.train.get_global_step()
    with _on_sole_server():
        strategy.extended.update(step, build, args=tuple(sums), group=False)
    return results


def is_on_server(variable: tf.Variable) -> bool:
    """Whether asynchronous workers share it. Parameter servers need no strategy."""
    return "/job:ps" in variable.device


def _on_sole_server() -> contextlib.AbstractContextManager[Any]:
    """If one parameter server has every variable, only the gradients need travel."""
    step = tf.compat.v1.train.get_global_step()
    if is_on_server(step) and all(v.device == step.device for v in tf.compat.v1.global_variables()):
        return tf.device(step.device)
    return contextlib.nullcontext()

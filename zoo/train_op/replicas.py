"""The cross-replica calls. Without a strategy, each of them is a plain call."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from zoo.kernels import library
from zoo.train_op.accumulation import LossAndGradients

_SHARD = ("zoo", "shard")
_Result = TypeVar("_Result")
# A strategy would otherwise rewrite the source of everything that these functions call.
_as_written = tf.autograph.experimental.do_not_convert


def enter_shard(shards: int, index: tf.Tensor) -> None:
    """Says that the graph is one of a TPU's shards, which TPUEstimator tells no strategy."""
    tf.compat.v1.add_to_collection(_SHARD, (shards, index))


def is_shard() -> bool:
    return bool(tf.compat.v1.get_collection(_SHARD))


def count() -> int:
    """How many replicas share each batch."""
    for shards, _ in tf.compat.v1.get_collection(_SHARD):
        return int(shards)
    return int(tf.distribute.get_strategy().num_replicas_in_sync)


def index() -> tf.Tensor:
    """int64: which of them this is."""
    for _, shard in tf.compat.v1.get_collection(_SHARD):
        return tf.cast(shard, tf.int64)
    return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)


def once(function: Callable[..., _Result], *per_replica: Any) -> _Result:
    """Calls `function(strategy, *values)` once for all replicas, and gives each the result."""
    return tf.distribute.get_replica_context().merge_call(_as_written(function), args=per_replica)


def add_up(
    strategy: tf.distribute.Strategy, batch: LossAndGradients, variables: Sequence[tf.Variable]
) -> LossAndGradients:
    """Leaves the sums over the replicas beside every copy of the variables."""
    if is_shard():
        return tf.nest.map_structure(_over_shards, batch)
    if strategy.num_replicas_in_sync > 1 and _spans_machines(strategy):
        densify = _as_written(lambda gradients: list(map(_densified, gradients, variables)))
        each = strategy.extended.call_for_each_replica(densify, (batch.gradients,))
        batch = batch._replace(gradients=each)
    step = tf.compat.v1.train.get_global_step()
    pairs = [(batch.loss, step), (batch.weight, step)]
    for gradient, variable in zip(batch.gradients, variables, strict=True):
        pairs += [(part, variable) for part in tf.nest.flatten(gradient)]
    pairs += [(factor, step) for factor in batch.factors]
    sums = strategy.extended.batch_reduce_to(tf.distribute.ReduceOp.SUM, pairs)
    return tf.nest.pack_sequence_as(batch, sums)


def _spans_machines(strategy: tf.distribute.Strategy) -> bool:
    return bool(strategy.num_replicas_in_sync > len(strategy.extended.worker_devices))


class _DenseGradient(NamedTuple):
    """A sparse gradient between machines, where a collective's shape may never change."""

    table: tf.Tensor
    touched: tf.Tensor  # [rows]


def _densified(gradient: Any, variable: tf.Variable) -> Any:
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    table, touched = (
        tf.math.unsorted_segment_sum(values, gradient.indices, variable.shape[0])
        for values in (gradient.values, tf.ones_like(gradient.indices, gradient.dtype))
    )
    return _DenseGradient(tf.ensure_shape(table, variable.shape), touched)


def _sparse_again(gradient: Any) -> Any:
    if not isinstance(gradient, _DenseGradient):
        return gradient
    indices = tf.reshape(tf.where(gradient.touched > 0), [-1])
    shape = tf.shape(gradient.table, tf.int64)
    return tf.IndexedSlices(tf.gather(gradient.table, indices), indices, shape)


def _over_shards(value: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    dense = tf.convert_to_tensor(value)  # a sparse gradient has no static shape
    return tf.compat.v1.tpu.cross_replica_sum(dense) if count() > 1 else dense


def for_each_copy(
    strategy: tf.distribute.Strategy,
    update: Callable[[LossAndGradients], _Result],
    sums: LossAndGradients,
) -> list[_Result]:
    """Builds the update for each copy of the variables. Inside it, a handle is that copy's."""
    results: list[_Result] = []

    @_as_written
    def build(_: Any, *parts: Any) -> None:
        batch = LossAndGradients(*parts)
        results.append(update(batch._replace(gradients=list(map(_sparse_again, batch.gradients)))))

    step = tf.compat.v1.train.get_global_step()
    with _on_sole_server():
        strategy.extended.update(step, build, args=tuple(sums), group=False)
    return results


def is_on_server(variable: tf.Variable) -> bool:
    """Whether asynchronous workers share it. Parameter servers need no strategy."""
    return "/job:ps" in variable.device


def kernel_may_write(variable: tf.Variable) -> bool:
    """Whether zoo.kernels may update it. A parameter server does not load them."""
    return library.suit(variable) and not is_on_server(variable)


def _on_sole_server() -> contextlib.AbstractContextManager[Any]:
    """If one parameter server has every variable, only the gradients need travel."""
    step = tf.compat.v1.train.get_global_step()
    if is_on_server(step) and all(v.device == step.device for v in tf.compat.v1.global_variables()):
        return tf.device(step.device)
    return contextlib.nullcontext()

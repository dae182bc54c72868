"""Estimator input_fns over cached shards, in core `tf.data` ops."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from input_fns.features.graph import ROWS, Graph
from input_fns.schema import Schema
from input_fns.sources.source import WEIGHT
from input_fns.store import vectors
from input_fns.store.order import Order
from input_fns.store.shards import VECTORS, Shards, Tensors

InputFn = Callable[..., tf.data.Dataset]

_PREFETCHED_BATCHES = 4

# tf.data would otherwise take seconds to rewrite the source of every function that it maps.
_as_written = tf.autograph.experimental.do_not_convert


@dataclasses.dataclass(frozen=True)
class Worker:
    """One of several asynchronous workers, which each get a part of the batches."""

    index: int
    count: int
    taken: int = 0  # batches that it has had already


def training_input_fn(
    shards: Shards,
    schema: Schema,
    *,
    batch_size: int,
    seed: int = 0,
    shuffle: bool = True,
    start: int = 0,
    worker: Worker | None = None,
) -> InputFn:
    """Endless (features, labels) batches, beginning with example number `start`.

    The epochs form one stream whose order depends on the seed alone. A batch is a slice of it, so
    a run that resumes passes `step * batch_size * accumulate_steps` and needs no saved iterator.
    Under a strategy, each replica gets its own rows of every batch.
    """

    @_as_written
    def build(input_context: tf.distribute.InputContext | None) -> tf.data.Dataset:
        order = schema.order()

        def after(batches: int) -> tf.data.Dataset:
            first = start + batches * batch_size
            return order.training_batches(shards, batch_size, seed if shuffle else None, first)

        if worker is None:
            stored = after(0)
        elif order.is_sequential:
            # A batch continues the one before, so each worker reads on from a place of its own.
            epoch = schema.examples // batch_size
            stored = after(worker.index * epoch // worker.count + worker.taken)
        else:
            stored = after(worker.taken * worker.count).shard(worker.count, worker.index)
        if input_context is not None and input_context.num_replicas_in_sync > 1:
            stored = _sliced(stored, input_context)
        return _encoded(stored, schema, shards)

    return lambda input_context=None: build(input_context)  # Estimator reads this signature


def rows_of_replica(rows: Any, replica: Any, replicas: int) -> slice:
    """The slices cover a batch, and differ in size by at most one row."""
    return slice(replica * rows // replicas, (replica + 1) * rows // replicas)


def _sliced(batches: tf.data.Dataset, context: tf.distribute.InputContext) -> tf.data.Dataset:
    """The replicas of one machine take the elements of its dataset in turn."""
    replicas = context.num_replicas_in_sync
    local = replicas // context.num_input_pipelines
    first = context.input_pipeline_id * local

    def part(column: tf.Tensor, replica: tf.Tensor) -> tf.Tensor:
        rows = column[rows_of_replica(tf.shape(column, tf.int64)[0], replica, replicas)]
        size = column.shape[0]
        is_even = size is not None and size % replicas == 0
        return tf.ensure_shape(rows, [size // replicas if is_even else None, *column.shape[1:]])

    def parts(batch: Tensors) -> tf.data.Dataset:
        return tf.data.Dataset.range(first, first + local).map(
            lambda replica: {name: part(column, replica) for name, column in batch.items()}
        )

    return batches.flat_map(parts)


def evaluation_input_fn(
    shards: Shards, schema: Schema, *, batch_size: int, order: Order | None = None
) -> InputFn:
    """Every example once, in the schema's order unless another is given."""

    @_as_written
    def input_fn() -> tf.data.Dataset:
        stored = (order or schema.order()).evaluation_batches(shards, batch_size)
        return _encoded(stored, schema, shards)

    return input_fn


def _encoded(batches: tf.data.Dataset, schema: Schema, shards: Shards) -> tf.data.Dataset:
    tables = {feature: feature.tables() for feature in schema.features}

    @_as_written
    def features_of(batch: Tensors) -> Tensors:
        return schema.joined(lambda one: one.encode(one.load(batch), tables[one]))

    if graph := shards.graph:  # it is encoded once, and goes along with every batch
        whole = Order().evaluation_batches(graph, graph.examples).map(features_of)
        batches = tf.data.Dataset.zip((batches, whole.flat_map(_endlessly)))

    @_as_written
    def encode(batch: Tensors, whole: Tensors | None = None) -> tuple[Tensors, Any]:
        if whole is None:
            features = features_of(batch)
        else:
            features = whole | {ROWS: schema.feature(Graph).rows_of(batch, whole)}
        if WEIGHT in batch:
            features[WEIGHT] = batch[WEIGHT]
        if VECTORS in batch:
            features[VECTORS] = vectors.decode(batch[VECTORS])
        return features, schema.target.encode(batch)

    options = tf.data.Options()
    # Autotuning would prefetch whole shards until half of the machine's memory is used.
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    # The usual rewrites find nothing to improve here, and delay the start.
    options.experimental_optimization.apply_default_optimizations = False
    return batches.map(encode).prefetch(_PREFETCHED_BATCHES).with_options(options)


@_as_written
def _endlessly(tensors: Tensors) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensors(tensors).repeat()

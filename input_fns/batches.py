"""Estimator input_fns over cached shards, in core `tf.data` ops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.modalities.base import inputs_among
from input_fns.schema import Schema
from input_fns.shards import Shards, Tensors, take

InputFn = Callable[[], tf.data.Dataset]

_ENDLESS = 2**62
_PREFETCHED_BATCHES = 4


def training_input_fn(
    shards: Shards,
    schema: Schema,
    *,
    batch_size: int,
    seed: int = 0,
    shuffle: bool = True,
    start: int = 0,
) -> InputFn:
    """Endless (features, labels) batches, beginning with example number `start`.

    The epochs form one stream whose order depends on the seed alone. A batch is a slice of it, so
    a run that resumes passes `step * batch_size * accumulate_steps` and needs no saved iterator.
    """

    def input_fn() -> tf.data.Dataset:
        stream = example_stream(shards, seed if shuffle else None, start)
        return _encoded(stream.rebatch(batch_size, drop_remainder=True), schema)

    return input_fn


def evaluation_input_fn(shards: Shards, schema: Schema, *, batch_size: int) -> InputFn:
    """Every example once, in order."""

    def input_fn() -> tf.data.Dataset:
        whole_shards = tf.data.Dataset.range(len(shards.counts)).map(shards.load)
        return _encoded(whole_shards.rebatch(batch_size), schema)

    return input_fn


def example_stream(shards: Shards, seed: int | None, start: int) -> tf.data.Dataset:
    """The stream of training examples, a shard at a time."""
    first_epoch, done = divmod(start, shards.examples)
    places = len(shards.counts) + 1

    def permutation(size: tf.Tensor, epoch: tf.Tensor, place: tf.Tensor | int) -> tf.Tensor:
        if seed is None:
            return tf.range(size)
        key = tf.stack([tf.constant(seed, tf.int64), epoch * places + place])
        return tf.random.experimental.stateless_shuffle(tf.range(size), key)

    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        counts = shards.counts_tensor()
        order = permutation(tf.size(counts, tf.int64), epoch, 0)
        counts = tf.gather(counts, order)
        to_skip = done * tf.cast(tf.equal(epoch, first_epoch), tf.int64)
        skips = tf.maximum(to_skip - tf.cumsum(counts, exclusive=True), 0)

        def shuffled(shard: tf.Tensor, count: tf.Tensor, skip: tf.Tensor) -> Tensors:
            return take(shards.load(shard), permutation(count, epoch, shard + 1)[skip:])

        plan = tuple(tf.boolean_mask(part, skips < counts) for part in (order, counts, skips))
        return tf.data.Dataset.from_tensor_slices(plan).map(shuffled)

    return tf.data.Dataset.range(first_epoch, _ENDLESS).flat_map(one_epoch)


def _encoded(batches: tf.data.Dataset, schema: Schema) -> tf.data.Dataset:
    modality = modality_of(schema)
    tables = modality.tables()

    def encode(batch: Tensors) -> tuple[Tensors, Any]:
        return modality.encode(modality.load(inputs_among(batch)), tables), modality.labels(batch)

    options = tf.data.Options()
    # Autotuning would prefetch whole shards until half of the machine's memory is used.
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return batches.map(encode).prefetch(_PREFETCHED_BATCHES).with_options(options)

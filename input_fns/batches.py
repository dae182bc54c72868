"""Estimator input_fns over cached shards, in core `tf.data` ops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.modalities.base import Modality, inputs_among
from input_fns.schema import Schema
from input_fns.shards import Shards, Tensors

InputFn = Callable[[], tf.data.Dataset]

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
        modality = modality_of(schema)
        stored = modality.training_batches(shards, batch_size, seed if shuffle else None, start)
        return _encoded(stored, modality)

    return input_fn


def evaluation_input_fn(shards: Shards, schema: Schema, *, batch_size: int) -> InputFn:
    """Every example once, in order."""

    def input_fn() -> tf.data.Dataset:
        modality = modality_of(schema)
        return _encoded(modality.evaluation_batches(shards, batch_size), modality)

    return input_fn


def _encoded(batches: tf.data.Dataset, modality: Modality) -> tf.data.Dataset:
    tables = modality.tables()

    def encode(batch: Tensors) -> tuple[Tensors, Any]:
        return modality.encode(modality.load(inputs_among(batch)), tables), modality.labels(batch)

    options = tf.data.Options()
    # Autotuning would prefetch whole shards until half of the machine's memory is used.
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return batches.map(encode).prefetch(_PREFETCHED_BATCHES).with_options(options)

"""Batches of examples that are about as long as each other, so that little of them is padding."""

from collections.abc import Callable

import tensorflow as tf

from input_fns.store.order import example_stream
from input_fns.store.shards import Shards, Tensors, take

Measure = Callable[[Tensors], tf.Tensor]  # the lengths of stored examples

_POOL = 256
_BOUNDARIES = (12, 20, 28, 40, 64, 128, 256, 512, 1024, 4096)
_MOST_PADDED = 8192


def training_stream(shards: Shards, seed: int, start: int, measure: Measure) -> tf.data.Dataset:
    """`example_stream`, sorted a pool at a time, upwards and downwards in turn.

    The order does not depend on the batch size, so accumulation and resuming stay exact.
    """
    size = min(_POOL, shards.examples)
    first, done = divmod(start, size)

    def in_order(number: tf.Tensor, pool: Tensors) -> Tensors:
        direction = tf.cast(1 - 2 * (number % 2), tf.int32)
        order = tf.argsort(measure(pool) * direction, stable=True)
        return take(pool, order[done * tf.cast(tf.equal(number, first), tf.int32) :])

    pools = example_stream(shards, seed, first * size).rebatch(size)
    return pools.enumerate(first).map(in_order)


def evaluation_batches(shards: Shards, batch_size: int, measure: Measure) -> tf.data.Dataset:
    """Every example once, always in the same order. Long ones come in smaller batches."""
    examples = tf.data.Dataset.range(len(shards.counts)).map(shards.load).unbatch()
    sizes = [min(batch_size, _MOST_PADDED // longest) for longest in _BOUNDARIES]
    return examples.bucket_by_sequence_length(
        measure, list(_BOUNDARIES), [*sizes, 1], no_padding=True
    )

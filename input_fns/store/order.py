"""The order in which cached examples are read. Any place in it can be computed."""

from collections.abc import Callable

import tensorflow as tf

from input_fns.store.shards import Shards, Tensors, take

ENDLESS = 2**62
_POOL = 256
_BOUNDARIES = (12, 20, 28, 40, 64, 128, 256, 512, 1024, 4096)
_MOST_PADDED = 8192


class Order:
    """Examples that stand alone: shuffled to train on, and as they are stored to evaluate."""

    is_sequential = False  # whether the cache keeps the source's order, and holds out its end

    def epoch_size(self, training: Shards) -> int:
        """How many rows of `training_batches` make one pass."""
        return training.examples

    def training_batches(
        self, shards: Shards, batch_size: int, seed: int | None, start: int
    ) -> tf.data.Dataset:
        """Endless batches of stored columns, after the first `start` rows. None: no shuffling."""
        return example_stream(shards, seed, start).rebatch(batch_size, drop_remainder=True)

    def evaluation_batches(self, shards: Shards, batch_size: int) -> tf.data.Dataset:
        """Batches of stored columns that cover the data once, always in the same order."""
        return tf.data.Dataset.range(len(shards.counts)).map(shards.load).rebatch(batch_size)


class ByLength(Order):
    """Batches of examples that are about as long as each other, so that little is padding."""

    def __init__(self, lengths: Callable[[Tensors], tf.Tensor]) -> None:
        self._lengths = lengths  # of stored examples

    def training_batches(
        self, shards: Shards, batch_size: int, seed: int | None, start: int
    ) -> tf.data.Dataset:
        """Sorts a pool at a time, upwards and downwards in turn.

        The order does not depend on the batch size, so accumulation and resuming stay exact.
        """
        if seed is None:
            return super().training_batches(shards, batch_size, seed, start)
        size = min(_POOL, shards.examples)
        first, done = divmod(start, size)

        def in_order(number: tf.Tensor, pool: Tensors) -> Tensors:
            direction = tf.cast(1 - 2 * (number % 2), tf.int32)
            order = tf.argsort(self._lengths(pool) * direction, stable=True)
            return take(pool, order[done * tf.cast(tf.equal(number, first), tf.int32) :])

        pools = example_stream(shards, seed, first * size).rebatch(size)
        return pools.enumerate(first).map(in_order).rebatch(batch_size, drop_remainder=True)

    def evaluation_batches(self, shards: Shards, batch_size: int) -> tf.data.Dataset:
        """Long examples come in smaller batches."""
        examples = tf.data.Dataset.range(len(shards.counts)).map(shards.load).unbatch()
        sizes = [min(batch_size, _MOST_PADDED // longest) for longest in _BOUNDARIES]
        return examples.bucket_by_sequence_length(
            self._lengths, list(_BOUNDARIES), [*sizes, 1], no_padding=True
        )


def example_stream(shards: Shards, seed: int | None, start: int) -> tf.data.Dataset:
    """The stream of training examples, a shard at a time."""
    first_epoch, done = divmod(start, shards.examples)
    places = len(shards.counts) + 1

    def permutation(size: tf.Tensor, epoch: tf.Tensor, place: tf.Tensor | int) -> tf.Tensor:
        if seed is None:
            return tf.range(size)
        key = tf.stack([tf.constant(seed, tf.int64), epoch * places + place])
        return tf.random.experimental.stateless_shuffle(tf.range(size), key)

    def to_skip(epoch: tf.Tensor) -> tf.Tensor:
        return done * tf.cast(tf.equal(epoch, first_epoch), tf.int64)

    def shuffled(epoch: tf.Tensor, shard: tf.Tensor, count: tf.Tensor, skip: tf.Tensor) -> Tensors:
        return take(shards.load(shard), permutation(count, epoch, shard + 1)[skip:])

    def only_shard(epoch: tf.Tensor) -> Tensors:
        shard, count = (tf.constant(one, tf.int64) for one in (0, shards.examples))
        return shuffled(epoch, shard, count, to_skip(epoch))

    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        counts = shards.counts_tensor()
        order = permutation(tf.size(counts, tf.int64), epoch, 0)
        counts = tf.gather(counts, order)
        skips = tf.maximum(to_skip(epoch) - tf.cumsum(counts, exclusive=True), 0)
        plan = tuple(tf.boolean_mask(part, skips < counts) for part in (order, counts, skips))
        return tf.data.Dataset.from_tensor_slices(plan).map(lambda *one: shuffled(epoch, *one))

    # An epoch of small data takes less time than starting a dataset for it does.
    epochs = tf.data.Dataset.range(first_epoch, ENDLESS)
    return epochs.flat_map(one_epoch) if shards.counts[1:] else epochs.map(only_shard)

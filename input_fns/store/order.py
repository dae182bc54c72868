"""The endless order of the training examples, in which any place can be computed."""

import tensorflow as tf

from input_fns.store.shards import Shards, Tensors, take

_ENDLESS = 2**62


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

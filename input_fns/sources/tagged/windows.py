"""Cuts sentences into the overlapping windows that BERT reads (Devlin et al., 2019)."""

import tensorflow as tf

from input_fns.store.shards import Tensors


def windows(
    pieces: tf.RaggedTensor, length: tf.Tensor, size: int, first: int, last: int
) -> Tensors:
    """From the pieces of each token [N, (pieces)], and the tokens in each sentence [B].

    `pieces` [W, at most size] has the ids `first` and `last` round each window, and `piece_count`
    is [W]. `first_pieces` [N, 2] is where a token starts, in the window that has it most central.
    """
    room = size - 2
    stride = max(1, room // 2)
    splits = tf.cast(pieces.row_splits, tf.int32)
    borders = tf.gather(splits, tf.concat([[0], tf.cumsum(length)], axis=0))
    begins, total = borders[:-1], borders[1:] - borders[:-1]  # of each sentence's pieces
    spare = tf.maximum(total - room, 0)
    counts = 1 + (spare + stride - 1) // stride

    numbers = tf.ragged.range(counts, row_splits_dtype=tf.int32)
    owner = numbers.value_rowids()
    starts = tf.minimum(numbers.values * stride, tf.gather(spare, owner)) + tf.gather(begins, owner)
    sizes = tf.minimum(tf.gather(total, owner), room)
    columns = tf.range(tf.reduce_max(tf.concat([[0], sizes], axis=0)) + 2)
    # Index 0 is `first`, 1 is `last`, and the pieces follow. `last` also pads.
    index = tf.where(columns <= sizes[:, tf.newaxis], starts[:, tf.newaxis] + columns + 1, 1)
    ids = tf.concat([[first, last], tf.cast(pieces.values, tf.int32)], axis=0)

    sentence = tf.repeat(tf.range(tf.size(length)), length)
    central = (splits[:-1] - tf.gather(begins, sentence) - (room - stride) // 2) // stride
    window = tf.clip_by_value(central, 0, tf.gather(counts, sentence) - 1)
    window += tf.gather(numbers.row_splits, sentence)
    return {
        "pieces": tf.gather(ids, tf.where(columns > 0, index, 0)),
        "piece_count": sizes + 2,
        "first_pieces": tf.stack([window, splits[:-1] - tf.gather(starts, window) + 1], axis=1),
    }

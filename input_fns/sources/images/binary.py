"""Reading the fields of binary files inside a graph. Past a file's end, every byte is zero."""

import tensorflow as tf


def slice_at(files: tf.Tensor, start: tf.Tensor | int, size: int) -> tf.Tensor:
    """Up to `size` bytes of each file, as a string. `start` is one offset, or one per file."""
    lengths = tf.cast(tf.strings.length(files), tf.int64)
    first = tf.minimum(tf.cast(start, tf.int64), lengths)
    return tf.strings.substr(files, first, tf.zeros_like(first) + size)


def bytes_at(files: tf.Tensor, start: tf.Tensor | int, size: int) -> tf.Tensor:
    """string [...] -> int64 [..., size]."""
    raw = tf.io.decode_raw(slice_at(files, start, size), tf.uint8, fixed_length=size)
    return tf.cast(raw, tf.int64)


def big_endian(digits: tf.Tensor) -> tf.Tensor:
    """int64 [..., size] of bytes -> int64 [...]."""
    weights = [256**place for place in reversed(range(digits.shape[-1]))]
    return tf.reduce_sum(digits * tf.constant(weights, tf.int64), axis=-1)


def little_endian(digits: tf.Tensor) -> tf.Tensor:
    weights = [256**place for place in range(digits.shape[-1])]
    return tf.reduce_sum(digits * tf.constant(weights, tf.int64), axis=-1)


def starts_with(files: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.equal(tf.strings.substr(files, 0, len(magic)), magic)

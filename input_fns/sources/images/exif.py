"""A photo's orientation tag, which TensorFlow's decoders ignore (Exif 2.3, section 4.6).

It is read with graph ops and not with Pillow, so that an export turns a photo as training did.
"""

import tensorflow as tf

from input_fns.sources.images import formats
from input_fns.sources.images.formats import big_endian, bytes_at, little_endian, slice_at

ORIENTATION_TAG = 0x0112
_ENTRY_BYTES = 12
_MAX_ENTRIES = 128  # entries are sorted by tag, and fewer than 30 tags come before ours
_MAX_SEGMENTS = 4096


def orientations(files: tf.Tensor) -> tf.Tensor:
    """string [B] -> int64 [B], from 1 to 8. It is 1 where the tag is missing or damaged."""
    start = _find_exif(files)
    is_little = tf.equal(slice_at(files, start, 2), b"II")

    def number(digits: tf.Tensor) -> tf.Tensor:  # [B, N, size] -> [B, N]
        return tf.where(is_little[:, None], little_endian(digits), big_endian(digits))

    directory = start + number(bytes_at(files, start + 4, 4)[:, None])[:, 0]
    count = number(bytes_at(files, directory, 2)[:, None])  # [B, 1]
    entries = bytes_at(files, directory + 2, _MAX_ENTRIES * _ENTRY_BYTES)
    entries = tf.reshape(entries, [-1, _MAX_ENTRIES, _ENTRY_BYTES])
    is_tag = tf.equal(number(entries[..., :2]), ORIENTATION_TAG)
    is_tag &= tf.range(_MAX_ENTRIES, dtype=tf.int64) < count
    is_long = tf.equal(number(entries[..., 2:4]), 4)  # the standard says short; some write long
    values = tf.where(is_long, number(entries[..., 8:]), number(entries[..., 8:10]))
    value = tf.reduce_max(values * tf.cast(is_tag, tf.int64), axis=1)
    return tf.where((start > 0) & (value >= 1) & (value <= 8), value, tf.ones_like(value))


def turn_upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """[H, W, C] as stored -> as it is meant to be seen."""
    pixels = tf.transpose(pixels, tf.where(orientation >= 5, [1, 0, 2], [0, 1, 2]))
    # Whether to reverse (rows, columns) after that, for orientations 1 to 8.
    flips = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
    return tf.reverse(pixels, tf.where(flips)[:, 0])


def _find_exif(files: tf.Tensor) -> tf.Tensor:
    """Where each file's Exif block starts, or 0: walks JPEG segments and PNG chunks together."""
    is_jpeg = formats.starts_with(files, formats.JPEG_MAGIC)
    is_png = formats.starts_with(files, formats.PNG_MAGIC)
    lengths = tf.cast(tf.strings.length(files), tf.int64)
    zero = tf.zeros_like(lengths)

    def step(active: tf.Tensor, at: tf.Tensor, found: tf.Tensor) -> list[tf.Tensor]:
        head = bytes_at(files, at, 4)
        marker, chunk = head[:, 1], slice_at(files, at + 4, 4)
        is_segment = tf.equal(head[:, 0], 0xFF) & (marker > 0) & (marker < 0xFF)
        jpeg_exif = is_segment & tf.equal(marker, 0xE1) & tf.equal(chunk, b"Exif")
        is_exif = active & tf.where(is_jpeg, jpeg_exif, tf.equal(chunk, b"eXIf"))
        is_pixels = tf.where(is_jpeg, is_segment & tf.equal(marker, 0xDA), tf.equal(chunk, b"IDAT"))
        found = tf.where(is_exif, tf.where(is_jpeg, at + 10, at + 8), found)
        after_segment = tf.where(is_segment, at + 2 + big_endian(head[:, 2:]), at + 1)
        at = tf.where(is_jpeg, after_segment, at + 12 + big_endian(head))
        active &= ~is_exif & ~is_pixels & (at < lengths)
        return [tf.ensure_shape(value, [None]) for value in (active, at, found)]

    return tf.while_loop(
        lambda active, at, found: tf.reduce_any(active),
        step,
        [is_jpeg | is_png, tf.where(is_jpeg, zero + 2, zero + len(formats.PNG_MAGIC)), zero],
        shape_invariants=[tf.TensorShape([None])] * 3,
        maximum_iterations=_MAX_SEGMENTS,
    )[2]

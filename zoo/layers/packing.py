"""A padded batch [B, T, ...] as its real tokens [N, ...], one after another, and their pooling."""

from typing import Literal

import tensorflow as tf


class Packing:
    """Dense layers run on packed tokens, so that padding costs them nothing.

    XLA needs every shape in advance. So when `steps` is a Python int, the padding is kept and N is
    B * T. The same holds without `length`, which says that there is no padding.
    """

    def __init__(
        self, batch: tf.Tensor | int, steps: tf.Tensor | int, length: tf.Tensor | None = None
    ) -> None:
        self.batch, self.steps = batch, steps
        self.present = None if length is None else tf.sequence_mask(length, steps)  # [B, T]
        self._places = None
        if self.present is not None and not isinstance(steps, int):
            self._places = tf.where(self.present)  # [N, 2]

    @property
    def keeps_padding(self) -> bool:
        return self.present is not None and self._places is None

    def rows(self) -> tf.Tensor:
        """int32 [B]: how many of the N rows each sequence has."""
        if self._places is None:
            return tf.fill([self.batch], self.steps)
        return tf.reduce_sum(tf.cast(self.present, tf.int32), axis=1)

    def first(self, x: tf.Tensor) -> tf.Tensor:
        """[N, ...] -> [B, ...], of sequences that are not empty."""
        starts = tf.cumsum(self.rows(), exclusive=True)
        return tf.gather_nd(x, starts[tf.newaxis, :, tf.newaxis])[0]  # so the gradient is dense

    @classmethod
    def of(cls, ids: tf.Tensor, length: tf.Tensor | None = None) -> "Packing":
        """For a batch [B, T]."""
        return cls(ids.shape[0] or tf.shape(ids)[0], ids.shape[1] or tf.shape(ids)[1], length)

    @classmethod
    def without_padding(cls, x: tf.Tensor, length: tf.Tensor) -> "Packing":
        """For a batch [B, T, ...] whose padding must go even if T is static."""
        return cls(tf.shape(x)[0], tf.shape(x)[1], length)

    def pack(self, x: tf.Tensor) -> tf.Tensor:
        if self._places is None:
            return tf.reshape(x, [-1, *x.shape[2:]])
        return tf.gather_nd(x, self._places)

    def unpack(self, x: tf.Tensor) -> tf.Tensor:
        """Padding holds finite values that mean nothing."""
        shape = [self.batch, self.steps, *x.shape[1:]]
        if self._places is None:
            return tf.reshape(x, shape)
        padded = tf.scatter_nd(self._places, x, tf.cast(tf.stack(shape), tf.int64))
        return tf.ensure_shape(padded, [None, None, *x.shape[1:]])

    def positions(self) -> tf.Tensor:
        """[N]: each token's place in its sequence."""
        return self.pack(tf.tile(tf.range(self.steps)[tf.newaxis], [self.batch, 1]))


def sequence_of_rows(length: tf.Tensor) -> tf.Tensor:
    """int32 [N]: the sequence that each real token belongs to."""
    return tf.cast(tf.where(tf.sequence_mask(length))[:, 0], tf.int32)


Pooling = Literal["mean", "max", "both"]


def pool(x: tf.Tensor, length: tf.Tensor, how: Pooling) -> tf.Tensor:
    """[N, units] -> [B, units], or [B, 2 * units] for both. No steps give zeros."""
    owners, count = sequence_of_rows(length), tf.size(length)
    steps = tf.cast(length, tf.float32)[:, tf.newaxis]
    exact = tf.cast(x, tf.float32)
    pooled = []
    if how in ("mean", "both"):
        pooled.append(tf.math.unsorted_segment_sum(exact, owners, count) / tf.maximum(steps, 1))
    if how in ("max", "both"):
        pooled.append(tf.where(steps > 0, tf.math.unsorted_segment_max(exact, owners, count), 0.0))
    return tf.cast(tf.concat(pooled, axis=1), x.dtype)

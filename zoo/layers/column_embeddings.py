"""A vector for each of a table's columns. Each function gives them side by side."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from input_fns.features.number import Bins
from zoo.kernels.product import matmul
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.embedding import embedding
from zoo.layers.variables import constant, normal, variable


def embed_categories(
    ids: tf.Tensor, shape: tuple[int, int], dropout_rate: float, dtype: tf.DType, training: bool
) -> tf.Tensor:
    """[B, columns] -> [B, columns * size], from a table of `shape` (categories, size)."""
    columns = ids.shape[1]
    ids = drop_ids(ids, tf.range(columns), dropout_rate, training, "embedding")
    vectors = embedding(ids, shape, normal(0.1), dtype, "embedding")
    return tf.reshape(vectors, [-1, columns * shape[1]])


def embed_numbers(
    encoded: tf.Tensor, fitted: Sequence[Bins], size: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Piecewise-linear numbers [B, bins + flags] -> [B, columns * size], and its weights' norms.

    A column's vector starts as a straight line in its rank, and each bin then learns to bend it.
    """
    counts, total = [len(column.means) for column in fitted], encoded.shape[1]
    flagged = [index for index, column in enumerate(fitted) if column.has_missing]
    owners = np.r_[np.repeat(np.arange(len(fitted)), counts), flagged].astype(int)
    own = [np.flatnonzero(owners == index) for index in range(len(fitted))]
    most = max(map(len, own))
    places = np.array([np.pad(one, (0, most - len(one)), constant_values=total) for one in own])
    is_bin = (places < sum(counts)) * np.array([[column.scale] for column in fitted])

    def by_column(rows: tf.Tensor) -> tf.Tensor:
        """[bins + flags, N] -> [columns, most, N], padded with zeros."""
        return tf.gather(tf.pad(rows, [[0, 1], [0, 0]]), places)

    with tf.compat.v1.variable_scope("numbers"):
        slopes = variable("slopes", [len(fitted), 1, size], normal(0.5))
        bends = by_column(variable("bends", [total, size], constant(0.0)))
    kernels = slopes * is_bin[:, :, None].astype(np.float32) + bends
    vectors = matmul(by_column(tf.transpose(encoded)), kernels, transpose_a=True)
    squares = sum(tf.reduce_sum(tf.square(one), axis=[1, 2]) for one in (slopes, bends))
    norms = tf.sqrt(squares + 1e-8)  # [columns]
    return tf.reshape(tf.transpose(vectors, [1, 0, 2]), [-1, len(fitted) * size]), norms


def embed_terms(
    ids: tf.Tensor, tfidf: tf.Tensor, shape: tuple[int, int], dropout_rate: float, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, columns, T] -> [B, columns * size], each text's weighted sum, and the table itself."""
    table, columns = variable("terms/table", shape, normal(0.01)), ids.shape[1]
    places = tf.where(ids > 0)  # [N, 3]
    weights = dropout(tf.gather_nd(tfidf, places), dropout_rate, training, "terms")
    vectors = tf.gather(table, tf.gather_nd(ids, places)) * weights[:, tf.newaxis]
    texts = places[:, 0] * columns + places[:, 1]
    sums = tf.math.unsorted_segment_sum(vectors, texts, tf.shape(ids)[0] * columns)
    return tf.reshape(sums, [-1, columns * shape[1]]), table

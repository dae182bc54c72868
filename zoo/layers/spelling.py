"""A word's vector from its characters, by convolution and max pooling (Ma and Hovy, 2016)."""

import tensorflow as tf

from zoo.layers.dense import dense
from zoo.layers.embedding import embedding
from zoo.layers.variables import normal


def embed_spellings(
    characters: tf.Tensor, alphabet: int, size: int, filters: int, dtype: tf.DType, name: str
) -> tf.Tensor:
    """Ids [words, L], padded with 0, -> [words, filters]. No arithmetic is spent on padding."""
    padded = tf.pad(characters, [[0, 0], [1, 1]])
    trigrams = tf.stack([padded[:, :-2], characters, padded[:, 2:]], axis=2)
    is_first = tf.equal(tf.range(tf.shape(characters)[1]), 0)  # an empty word has one trigram
    places = tf.where((characters > 0) | is_first)
    with tf.compat.v1.variable_scope(name):
        x = embedding(
            tf.gather_nd(trigrams, places), (alphabet, size), normal(0.5), dtype, "letters"
        )
        x = dense(tf.reshape(x, [-1, 3 * size]), filters, "convolution")
    return tf.math.segment_max(x, places[:, 0])

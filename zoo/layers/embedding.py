"""Embeddings of categories, of words and of their spellings."""

import tensorflow as tf

from input_fns.features.text import UNKNOWN_ID, WordFeature
from zoo.hparams import WordHParams
from zoo.layers.dense import dense
from zoo.layers.dropout import drop_ids
from zoo.layers.variables import Initializer, Shape, compute_dtype, normal, variable


def embedding(
    ids: tf.Tensor, shape: Shape, initializer: Initializer, dtype: tf.DType, name: str
) -> tf.Tensor:
    """[...] -> [..., size], from a table of `shape` (entries, size). The gradient is sparse."""
    with tf.compat.v1.variable_scope(name):
        return tf.cast(tf.gather(variable("table", shape, initializer), ids), dtype)


def embed_words(
    ids: tf.Tensor, words: WordFeature, hparams: WordHParams, training: bool
) -> tf.Tensor:
    """[...] -> [..., size]. A word starts at its pretrained vector, or else at random."""
    fitted = words.fitted

    def initializer(shape: Shape, key: tf.Tensor) -> tf.Tensor:
        random = normal(0.1)(shape, key)
        if fitted.vector_size is None:
            return random
        pretrained = tf.reshape(words.pretrained_vectors(), shape)
        return tf.where(tf.math.is_nan(pretrained), random, pretrained)

    # An unknown word is a rare one, so rare words are the best stand-ins for it. Ids go by
    # frequency, and past a third of a vocabulary its words have usually been seen once or twice.
    rarity = tf.minimum(1.0, 3 * tf.cast(ids, tf.float32) / fitted.vocab_size)
    rate = tf.maximum(hparams.word_dropout, hparams.rare_word_dropout * rarity)
    ids = drop_ids(ids, UNKNOWN_ID, rate, training, "embedding")
    shape = (fitted.vocab_size, fitted.vector_size or hparams.embedding_size)
    return embedding(ids, shape, initializer, compute_dtype(hparams, training), "embedding")


def embed_spellings(
    characters: tf.Tensor, alphabet: int, size: int, filters: int, dtype: tf.DType, name: str
) -> tf.Tensor:
    """A word's vector from its characters, by convolution and max pooling (Ma and Hovy, 2016).

    Ids [words, L], padded with 0, -> [words, filters]. No arithmetic is spent on padding.
    """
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

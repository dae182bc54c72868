"""Embeddings of categories and of words."""

import tensorflow as tf

from input_fns.features.text import UNKNOWN_ID, WordFeature
from zoo.hparams import WordHParams
from zoo.layers.dropout import drop_ids
from zoo.layers.precision import compute_dtype
from zoo.layers.variables import Initializer, Shape, normal, variable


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

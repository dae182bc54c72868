"""Columns of tokens between spaces, whose order means nothing. `--column_types` calls them tokens.

Features: as those of `tfidf`, with `bag_` in front.
"""

import tensorflow as tf

from input_fns.features.tfidf import WeightedTerms


class Bags(WeightedTerms, name="bag"):
    kind, key, prefix, what = "bag", "bags", "bag_", "tokens"

    def _split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tf.strings.split(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))

    def _terms(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        return words[:, : self.settings.max_length]

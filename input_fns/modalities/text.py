"""A text, or a pair. Features: `words` and `shapes` [B, T], `affixes` [B, T, 2], `length` [B].

The second text of a pair has the same, with `pair_` in front. T is at least 1. The more frequent a
word, the lower its id.
"""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.modalities.base import Input, Modality
from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary, word_vectors
from input_fns.tokenizers import words as tokenizer

UNKNOWN_ID = 1  # 0 pads
RESERVED = [b"[padding]", b"[unknown]"]  # the tokenizer never gives these

_WORDS = "words.txt"
_VECTORS = "word_vectors.tensor"
_PREFIXES = {"text": "", "text_pair": "pair_"}

_log = logging.getLogger(__name__)


class TextModality(Modality):
    def inputs(self) -> list[Input]:
        return [
            Input(name, tf.string, column=column.name, missing="")
            for name, column in zip(_PREFIXES, self.layout.inputs, strict=False)
        ]

    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        return {one.name: rows.inputs[str(one.column)] for one in self.inputs()}

    def store(self, rows: Rows) -> Tensors:
        return {name: tf.constant(texts, tf.string) for name, texts in self.request(rows).items()}

    def fit(self, training: Shards) -> dict[str, Any]:
        encoding = self.encoding
        words = RESERVED + self._frequent_words(training)
        fitted: dict[str, Any] = {
            "shape_count": tokenizer.SHAPE_COUNT,
            "affix_count": tokenizer.AFFIX_COUNT,
        }
        if encoding.vectors:
            most = encoding.vocab_size + len(RESERVED)
            words, vectors = word_vectors.read(encoding.vectors, words, most, encoding.lowercase)
            tf.io.write_file(self.path(_VECTORS), tf.io.serialize_tensor(vectors))
            fitted["vector_size"] = vectors.shape[1]
        vocabulary.write(self.path(_WORDS), words)
        return {**fitted, "vocab_size": len(words)}

    def _frequent_words(self, training: Shards) -> list[bytes]:
        encoding = self.encoding
        counter = vocabulary.Counter(encoding.vocab_size)
        overlong = 0
        for batch in training.batches([one.name for one in self.inputs()]):
            for texts in batch.values():
                words = tokenizer.split(texts)
                overlong += int(np.sum(words.row_lengths() > encoding.max_length))
                kept = words[:, : encoding.max_length].flat_values
                counter.add(tokenizer.fold(kept, encoding.lowercase))
        if overlong:
            _log.warning(
                "%s training texts are longer than %d words, and the model reads only their "
                "start; raise the hparam max_length to read more",
                f"{overlong:,}",
                encoding.max_length,
            )
        return counter.most_common(encoding.min_count, "words")

    def pretrained_vectors(self) -> tf.Tensor:
        """[vocab_size, vector_size], NaN for a word that the user's file lacks."""
        return tf.io.parse_tensor(tf.io.read_file(self.path(_VECTORS)), tf.float32)

    def tables(self) -> Mapping[str, Any]:
        return {"words": vocabulary.table(self.path(_WORDS), unknown=UNKNOWN_ID)}

    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        features = {}
        for name, texts in values.items():
            words = tokenizer.split(texts)[:, : self.encoding.max_length]
            length = tf.cast(words.row_lengths(), tf.int32)
            padded = [tf.size(length), tf.maximum(1, tf.reduce_max(length))]
            ids = tables["words"].lookup(tokenizer.fold(words.values, self.encoding.lowercase))
            prefix = _PREFIXES[name]
            for feature, flat in (("words", ids), ("shapes", tokenizer.shapes(words.values))):
                features[prefix + feature] = words.with_values(flat).to_tensor(shape=padded)
            affixes = words.with_values(tokenizer.affixes(words.values))
            features[prefix + "affixes"] = affixes.to_tensor(shape=[*padded, 2])
            features[prefix + "length"] = length
        return features

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        texts = {one.column: stored[one.name].decode()[:2000] for one in self.inputs()}
        return {"inputs": texts, "image_png": None}

"""A text, or a pair. Features: `words` and `shapes` [B, T], `affixes` [B, T, 2], `length` [B].

The second text of a pair has the same, with `pair_` in front. T is at least 1. The more frequent a
word, the lower its id; those that a warm start adds come last.
"""

import dataclasses
import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.settings import Step, step
from input_fns.clients.words import words_of_texts
from input_fns.errors import DataError
from input_fns.features.feature import Arrays, Feature, Input, Tables, as_cells, warn_of_cut
from input_fns.features.unknown_values import Lookup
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


class TextColumns(Feature):
    """One text, or a pair, however it is split."""

    kind = "text"
    example = np.array(["an example text"], object)

    def inputs(self) -> list[Input]:
        return [
            Input(name, tf.string, column=column.name, missing="")
            for name, column in zip(_PREFIXES, self.columns, strict=False)
        ]

    def store(self, rows: Rows) -> Tensors:
        return {name: tf.constant(texts, tf.string) for name, texts in self.request(rows).items()}

    def cells(self, stored: Tensors) -> Arrays:
        return {str(one.column): as_cells(stored[one.name]) for one in self.inputs()}

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, str]:
        return {str(one.column): stored[one.name].decode()[:2000] for one in self.inputs()}

    def describe(self) -> list[str]:
        return ["pairs of texts" if len(self.columns) == 2 else "texts"]


@dataclasses.dataclass(frozen=True)
class FittedWords:
    vocab_size: int = 0
    vector_size: int | None = None  # of pretrained vectors
    shape_count: int = tokenizer.SHAPE_COUNT
    affix_count: int = tokenizer.AFFIX_COUNT
    unknown_share: float | None = None  # of the words, to be expected in new data


class WordFeature(Feature):
    """It has a vocabulary of words, and perhaps pretrained vectors for them."""

    grows = is_encoded_by_client = True
    fitted: FittedWords

    def fit_words(self, counter: vocabulary.Counter, frequent: list[bytes]) -> FittedWords:
        settings, words, vectors = self.settings, RESERVED + frequent, None
        if settings.vectors and not self.donor:
            most = settings.vocab_size + len(RESERVED)
            words, vectors = word_vectors.read(settings.vectors, words, most, settings.lowercase)
        words = self.write_vocabulary(_WORDS, words, "words")
        if settings.vectors and self.donor:
            vectors = self._vectors_of_new_words(words, self.donor.fitted)
        known = counter.known_if_held_out(settings.min_count, self.donor_entries(_WORDS))
        share = 1 - sum(known.values()) / max(1, counter.total)
        if vectors is None:
            return FittedWords(len(words), unknown_share=share)
        tf.io.write_file(self.path(_VECTORS), tf.io.serialize_tensor(vectors))
        return FittedWords(len(words), vectors.shape[1], unknown_share=share)

    def _vectors_of_new_words(self, words: list[bytes], known: FittedWords) -> np.ndarray:
        """The donor's own words get their trained vectors, so the file need not exist any more."""
        path, lowercase = self.settings.vectors, self.settings.lowercase
        vectors = np.full((len(words), known.vector_size or 0), np.nan, np.float32)
        if path and len(words) > known.vocab_size:
            try:
                _, found = word_vectors.read(path, words, len(words), lowercase)
                if found.shape != vectors.shape:
                    raise DataError(f"{path}: no longer has vectors of size {known.vector_size}")
                return found
            except DataError as error:
                _log.warning("new words start at random, not at their vectors: %s", error)
        return vectors

    def vocabularies(self) -> dict[str, int]:
        return {**super().vocabularies(), _WORDS: self.fitted.vocab_size}

    def word_lookup(self, column: str, key: str, split: Callable[[tf.Tensor], tf.Tensor]) -> Lookup:
        return Lookup(
            column,
            self.path(_WORDS),
            key,
            lambda cells: tokenizer.fold(split(cells), self.settings.lowercase),
            self.fitted.unknown_share if self.fitted else None,
            is_text=True,
        )

    def pretrained_vectors(self) -> tf.Tensor:
        """[vocab_size, vector_size], NaN for a word that the user's file lacks."""
        return tf.io.parse_tensor(tf.io.read_file(self.path(_VECTORS)), tf.float32)

    def tables(self) -> Tables:
        return {"words": vocabulary.table(self.path(_WORDS), unknown=UNKNOWN_ID)}

    def word_id_in_client(self) -> Step:
        path, lowercase = self.path(_WORDS), self.settings.lowercase
        return vocabulary.lookup_in_client(path, unknown=UNKNOWN_ID, lowercase=lowercase)


class Text(TextColumns, WordFeature, name="text"):
    def fit(self, training: Shards) -> FittedWords:
        settings = self.settings
        counter = vocabulary.Counter(settings.vocab_size)
        overlong = 0
        for batch in training.batches([one.name for one in self.inputs()]):
            for texts in batch.values():
                words = tokenizer.split(texts)
                overlong += int(np.sum(words.row_lengths() > settings.max_length))
                kept = words[:, : settings.max_length].flat_values
                counter.add(tokenizer.fold(kept, settings.lowercase))
        warn_of_cut(overlong, "texts", f"{settings.max_length} words")
        return self.fit_words(counter, counter.most_common(settings.min_count, "words"))

    def lookups(self) -> list[Lookup]:
        return [
            self.word_lookup(str(one.column), one.name, lambda texts: tokenizer.split(texts).values)
            for one in self.inputs()
        ]

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        features = {}
        for name in (one.name for one in self.inputs()):
            words = tokenizer.split(values[name])[:, : self.settings.max_length]
            length = tf.cast(words.row_lengths(), tf.int32)
            padded = [tf.size(length), tf.maximum(1, tf.reduce_max(length))]
            ids = tables["words"].lookup(tokenizer.fold(words.values, self.settings.lowercase))
            prefix = _PREFIXES[name]
            for feature, flat in (("words", ids), ("shapes", tokenizer.shapes(words.values))):
                features[prefix + feature] = words.with_values(flat).to_tensor(shape=padded)
            affixes = words.with_values(tokenizer.affixes(words.values))
            features[prefix + "affixes"] = affixes.to_tensor(shape=[*padded, 2])
            features[prefix + "length"] = length
        return features

    def client(self, needed: Collection[str]) -> Step:
        of_word = {"words": self.word_id_in_client(), **tokenizer.looks_in_client()}
        return step(
            words_of_texts,
            prefixes={one.column: _PREFIXES[one.name] for one in self.inputs()},
            split=tokenizer.split_in_client(self.settings.max_length),
            of_word={name: one for name, one in of_word.items() if name in needed},
        )

"""A table's texts, as the TF-IDF of their words and word pairs.

Features: `terms`, int64 ids, and `tfidf`, float32, both [B, columns, T] and padded with zeros. The
columns share one vocabulary. Each text's values have the length 1, unless it has no known term.
"""

import abc
import dataclasses
import math
from collections.abc import Collection
from typing import ClassVar

import numpy as np
import tensorflow as tf

from input_fns.clients.settings import Step, Vocabulary, step
from input_fns.clients.words import weighted_terms
from input_fns.features.feature import TableFeature, Tables, warn_of_cut
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers import words as tokenizer

TERMS, TFIDF = "terms", "tfidf"
_VOCABULARY, _IDF = "terms.txt", "idf.txt"


class TableTexts(TableFeature):
    """A table's columns of free text, however they are split."""

    kind, key = "text", "texts"
    example = np.array(["an example text"], object)

    def spell(self, cell: bytes) -> str:
        return cell.decode()[:2000]


@dataclasses.dataclass(frozen=True)
class FittedTerms:
    vocab_size: int = 0


class WeightedTerms(TableTexts):
    grows = is_encoded_by_client = True
    prefix: ClassVar[str] = ""  # of the names of its files and its features
    what: ClassVar[str]  # its terms are, in words
    fitted: FittedTerms

    @abc.abstractmethod
    def _split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] -> [B, (words)]."""

    @abc.abstractmethod
    def _terms(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """[B, (words)] -> [B, (terms)]."""

    def fit(self, training: Shards) -> FittedTerms:
        settings, overlong = self.settings, 0
        counter = vocabulary.Counter(settings.vocab_size)
        for batch in training.batches([self.key]):
            words = self._split(tf.reshape(batch[self.key], [-1]))
            overlong += int(np.sum(words.row_lengths() > settings.max_length))
            terms = self._terms(words)
            distinct, ids = tf.unique(terms.values, tf.int64)
            size = tf.size(distinct, tf.int64)
            counter.add(tf.gather(distinct, _counted(terms.value_rowids(), ids, size)[1]))
        warn_of_cut(overlong, "texts", f"{settings.max_length} words")
        what, (terms_file, idf_file) = self.what, self._files
        entries = [b"[padding]", *counter.most_common(settings.min_count, what)]
        entries = self.write_vocabulary(terms_file, entries, what)
        texts, idf = training.examples * len(self.columns), self.donor_entries(idf_file)
        having = (max(counter[entry], 1) for entry in entries[len(idf) :])
        idf += [b"%.4f" % (1 + math.log((1 + texts) / (1 + count))) for count in having]
        vocabulary.write(self.path(idf_file), idf)
        return FittedTerms(len(entries))

    @property
    def _files(self) -> tuple[str, str]:
        return self.prefix + _VOCABULARY, self.prefix + _IDF

    def vocabularies(self) -> dict[str, int]:
        return dict.fromkeys(self._files, self.fitted.vocab_size)

    def tables(self) -> Tables:
        terms, idf = map(self.path, self._files)
        return {TERMS: vocabulary.table(terms, unknown=0), TFIDF: vocabulary.numbers_table(idf)}

    @tf.autograph.experimental.do_not_convert
    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        texts = tf.reshape(values[self.key], [-1])
        terms, count = self._terms(self._split(texts)), tf.size(texts, tf.int64)
        owners, ids = terms.value_rowids(), tables[TERMS].lookup(terms.values)
        owners, ids, counts = _counted(owners[ids > 0], ids[ids > 0], self.fitted.vocab_size)
        tfidf = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tables[TFIDF].lookup(ids)
        squares = tf.math.unsorted_segment_sum(tf.square(tfidf), owners, count)
        tfidf *= tf.gather(tf.math.rsqrt(squares), owners)

        def padded(flat: tf.Tensor) -> tf.Tensor:
            rows = tf.RaggedTensor.from_value_rowids(
                flat, owners, count, validate=False
            ).to_tensor()
            batch = tf.shape(values[self.key])[0]
            return tf.reshape(rows, [batch, len(self.columns), tf.shape(rows)[1]])

        return {self.prefix + TERMS: padded(ids), self.prefix + TFIDF: padded(tfidf)}


class Tfidf(WeightedTerms, name="tfidf"):
    what = "words and word pairs"

    def is_needed(self) -> bool:
        return bool(self.columns) and not self.settings.pretrained

    def _split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tokenizer.split(texts)

    def _terms(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        words = words[:, : self.settings.max_length]
        words = words.with_values(tokenizer.fold(words.values, self.settings.lowercase))
        return tf.strings.ngrams(words, [1, 2])

    def client(self, needed: Collection[str]) -> Step:
        path, lowercase = self.path(_VOCABULARY), self.settings.lowercase
        return step(
            weighted_terms,
            texts=[column.name for column in self.columns],
            split=tokenizer.split_in_client(self.settings.max_length),
            term_id=vocabulary.lookup_in_client(path, unknown=0, lowercase=lowercase),
            idf=Vocabulary(self.path(_IDF), "lines"),
        )


def _counted(owners: tf.Tensor, ids: tf.Tensor, size: int | tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Each text's different ids, which are below `size`: the text, the id, its count."""
    pairs, _, counts = tf.unique_with_counts(owners * size + ids)
    return pairs // size, pairs % size, counts

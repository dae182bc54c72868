"""A table's categories. Feature: `categories`, int64 ids [B, columns].

Column `i` gives id `i` to a value that it does not know; a missing value is a category like any
other.
"""

import dataclasses
import re

import tensorflow as tf

from input_fns.features.feature import TableFeature, Tables
from input_fns.sources.tables.cells import MISSING_CATEGORY, WHOLE_NUMBER
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary

_VOCABULARY = "categories.txt"
_MISSING = f"(?i)^(?:{'|'.join(map(re.escape, sorted(MISSING_CATEGORY)))})$"


@dataclasses.dataclass(frozen=True)
class FittedCategories:
    vocab_size: int = 0  # of all the columns together


class Categories(TableFeature, name="category"):
    kind, key = "category", "categories"
    grows = True
    fitted: FittedCategories

    def fit(self, training: Shards) -> FittedCategories:
        counter = vocabulary.Counter(self.settings.vocab_size)
        for batch in training.batches([self.key]):
            counter.add(_keys(batch[self.key]))
        unknown = [f"{index} (unknown)".encode() for index in range(len(self.columns))]
        entries = unknown + counter.most_common(self.settings.min_count, "categories")
        return FittedCategories(len(self.write_vocabulary(_VOCABULARY, entries, "categories")))

    def vocabularies(self) -> dict[str, int]:
        return {_VOCABULARY: self.fitted.vocab_size}

    def tables(self) -> Tables:
        return {self.key: vocabulary.table(self.path(_VOCABULARY), unknown=-1)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        ids = tables[self.key].lookup(_keys(values[self.key]))
        return {self.key: tf.where(ids < 0, tf.range(ids.shape[1], dtype=tf.int64), ids)}


def _keys(categories: tf.Tensor) -> tf.Tensor:
    """`column:value` on one line, so that one vocabulary file serves all the columns."""
    # The readers have done the same to a file's cells, but a server's clients send raw ones.
    cells, places = tf.unique(tf.reshape(categories, [-1]))  # a batch repeats a few values
    cells = tf.strings.strip(tf.strings.regex_replace(cells, r"[\s\p{Z}\x00]+", " "))
    cells = tf.strings.regex_replace(cells, _MISSING, "")
    cells = tf.strings.regex_replace(cells, WHOLE_NUMBER, r"\1")
    is_boolean = tf.strings.regex_full_match(cells, "(?i)true|false")
    cells = tf.where(is_boolean, tf.strings.lower(cells), cells)
    prefixes = tf.constant([f"{index}:" for index in range(categories.shape[1])])
    return prefixes + tf.gather(cells, tf.reshape(places, [-1, categories.shape[1]]))

"""A table's categories. Feature: `categories`, int64 ids [B, columns].

Column `i` gives id `i` to a value that it does not know; a missing value is a category like any
other.
"""

import collections
import dataclasses
import functools
import re

import tensorflow as tf

from input_fns.features.feature import TableFeature, Tables
from input_fns.features.unknown_values import Lookup
from input_fns.sources.source import Column
from input_fns.sources.tables.category_inputs import MOST_LISTED
from input_fns.sources.tables.cells import MISSING_CATEGORY, WHOLE_NUMBER
from input_fns.sources.tables.respelling import Respelling
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary

_VOCABULARY = "categories.txt"
_MISSING = f"(?i)^(?:{'|'.join(map(re.escape, sorted(MISSING_CATEGORY)))})$"


@dataclasses.dataclass(frozen=True)
class FittedCategories:
    vocab_size: int = 0  # of all the columns together
    unknown_shares: tuple[float, ...] = ()  # of each column, to be expected in new data


class Categories(TableFeature, name="category"):
    kind, key = "category", "categories"
    grows = True
    fitted: FittedCategories

    def fit(self, training: Shards) -> FittedCategories:
        counter = vocabulary.Counter(self.settings.vocab_size)
        for batch in training.batches([self.key]):
            counter.add(tf.gather(*_keys(batch[self.key], self.columns)))
        unknown = [f"{index} (unknown)".encode() for index in range(len(self.columns))]
        entries = unknown + counter.most_common(self.settings.min_count, "categories")
        size = len(self.write_vocabulary(_VOCABULARY, entries, "categories"))
        counts = counter.known_if_held_out(self.settings.min_count, self.donor_entries(_VOCABULARY))
        known = [0] * len(self.columns)
        for entry, count in counts.items():
            known[int(entry.partition(b":")[0])] += count
        return FittedCategories(size, tuple(1 - count / training.examples for count in known))

    def vocabularies(self) -> dict[str, int]:
        return {_VOCABULARY: self.fitted.vocab_size}

    def continued(self, column: Column, new: Column) -> Column:
        """Another spelling of a known category is read as that, unless the new data has both."""
        known = column.categories or self._values[self.columns.index(column)]
        meanings = list(map(Respelling(known), new.categories))
        counts = collections.Counter(meanings)
        pairs = zip(new.categories, meanings, strict=True)
        added = [cell for cell, meaning in pairs if meaning == cell or counts[meaning] > 1]
        can_list = new.categories and len(known) <= MOST_LISTED
        return dataclasses.replace(
            new,
            is_verbatim=new.is_verbatim or column.is_verbatim,
            categories=tuple(sorted({*known, *added})) if can_list else (),
            code_width=column.code_width or new.code_width,
        )

    @functools.cached_property
    def _values(self) -> list[tuple[str, ...]]:
        """Those of each column in the vocabulary."""
        values: list[list[str]] = [[] for _ in self.columns]
        for entry in vocabulary.read(self.path(_VOCABULARY))[len(values) :]:
            index, _, value = entry.decode().partition(":")
            values[int(index)].append(value)
        return list(map(tuple, values))

    def lookups(self) -> list[Lookup]:
        shares = self.fitted.unknown_shares if self.fitted else ()
        return list(map(self._lookup, range(len(self.columns)), shares or self._highest_shares()))

    def _lookup(self, index: int, share: float | None) -> Lookup:
        return Lookup(
            self.columns[index].name,
            self.path(_VOCABULARY),
            self.key,
            lambda cells: f"{index}:" + _spelt(cells, self.columns[index].is_verbatim),
            share,
            index=index,
            prefix=f"{index}:",
        )

    def _highest_shares(self) -> list[float | None]:
        """Runs before format 4 measured none. At worst, every value is too rare to be known."""
        rows, counts = self.layout.rows, [column.distinct for column in self.columns]
        fits = rows and sum(filter(None, counts)) <= self.settings.vocab_size
        return [
            min(1.0, self.settings.min_count * n / rows) if n and fits else None for n in counts
        ]

    def tables(self) -> Tables:
        return {self.key: vocabulary.table(self.path(_VOCABULARY), unknown=-1)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        keys, places = _keys(values[self.key], self.columns)
        ids = tf.gather(tables[self.key].lookup(keys), places)
        return {self.key: tf.where(ids < 0, tf.range(ids.shape[1], dtype=tf.int64), ids)}

    def encode_portable(self, inputs: Tensors) -> Tensors:
        """Neither format can join or rewrite strings, so each column has a table of spellings."""
        tables: list[dict[str, int]] = [{} for _ in self.columns]
        for number, entry in enumerate(vocabulary.read(self.path(_VOCABULARY))):
            column, has_value, value = entry.decode().partition(":")
            if has_value:
                spellings = _spellings(value, self.columns[int(column)].is_verbatim)
                tables[int(column)] |= dict.fromkeys(spellings, number)
        ids = []
        for index, (one, table) in enumerate(zip(self.inputs(), tables, strict=True)):
            table = {"": index} | table  # since a table must not be empty
            entries = tf.lookup.KeyValueTensorInitializer(
                list(table), list(table.values()), value_dtype=tf.int64
            )
            ids.append(tf.lookup.StaticHashTable(entries, index).lookup(inputs[one.name]))
        return {self.key: tf.stack(ids, axis=1)}


def _spellings(value: str, is_verbatim: bool) -> set[str]:
    """The usual cells that `_spelt` makes this of."""
    if not is_verbatim and re.fullmatch(WHOLE_NUMBER, f"{value}.0"):
        return {value, f"{value}.0"}
    words = MISSING_CATEGORY | {"NaN"} if not value else {value} & {"true", "false"}
    return {value, *words, *map(str.upper, words), *map(str.title, words)}


def _keys(categories: tf.Tensor, columns: list[Column]) -> tuple[tf.Tensor, tf.Tensor]:
    """The few keys that a batch repeats, and each cell's place among them, [B, columns].

    A key is `column:value` on one line, so that one vocabulary file serves all the columns.
    """
    width = len(columns)
    cells, places = tf.unique(tf.reshape(categories, [-1]), tf.int64)
    pairs = tf.reshape(places, [-1, width]) * width + tf.range(width, dtype=tf.int64)
    pairs, places = tf.unique(tf.reshape(pairs, [-1]))
    cell, column = pairs // width, pairs % width
    values = tf.gather(_spelt(cells, is_verbatim=False), cell)
    if any(verbatim := [one.is_verbatim for one in columns]):
        as_written = tf.gather(_spelt(cells, is_verbatim=True), cell)
        values = tf.where(tf.gather(verbatim, column), as_written, values)
    prefixes = tf.gather([f"{index}:" for index in range(width)], column)
    return prefixes + values, tf.reshape(places, [-1, width])


def _spelt(cells: tf.Tensor, is_verbatim: bool) -> tf.Tensor:
    """The readers have done the same to a file's cells, but a server's clients send raw ones."""
    cells = tf.strings.strip(tf.strings.regex_replace(cells, r"[\s\p{Z}\x00]+", " "))
    cells = tf.strings.regex_replace(cells, _MISSING, "")
    cells = cells if is_verbatim else tf.strings.regex_replace(cells, WHOLE_NUMBER, r"\1")
    is_boolean = tf.strings.regex_full_match(cells, "(?i)true|false")
    return tf.where(is_boolean, tf.strings.lower(cells), cells)

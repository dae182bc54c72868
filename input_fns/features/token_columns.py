"""Sentences as lists of tokens, of any length, perhaps with further columns beside the tokens.

Features: `length` [B], and `extra1` [B, T] and so on for the further columns. T is at least 1.
"""

import abc
import dataclasses
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import tensorflow as tf

from input_fns.clients.settings import Step, rules_for_python, step
from input_fns.clients.words import sentences
from input_fns.features.feature import Arrays, Feature, Input, Tables, input_name
from input_fns.features.text import RESERVED, UNKNOWN_ID
from input_fns.sources.source import Rows
from input_fns.store.order import ByLength, Order
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary

TOKENS = "tokens"
_CONTROLS = (r"\p{Cc}", " ")


def packed(values: Iterable[str]) -> str:
    return "".join("\n" + _composed(value).replace("\n", " ") for value in values)


def unpacked(stored: bytes) -> list[str]:
    return stored.decode().split("\n")[1:]


class TokenColumns(Feature):
    """All but how the tokens themselves are encoded."""

    kind, grows = "tokens", True

    @property
    def _names(self) -> list[str]:
        """Our own names for the columns."""
        return [TOKENS, *(f"extra{number}" for number in range(1, len(self.columns)))]

    def store(self, rows: Rows) -> Tensors:
        return {
            name: tf.constant([packed(values) for values in rows.inputs[column.name]], tf.string)
            for name, column in zip(self._names, self.columns, strict=True)
        }

    def fit_columns(self, training: Shards) -> dict[str, int]:
        """The size of each further column's vocabulary."""
        sizes = {}
        for name, column in zip(self._names[1:], self.columns[1:], strict=True):
            values, what = stored_values(training, name), f"values of {column.name!r}"
            sizes[name] = self.fit_values(name, values, self.settings.vocab_size, 1, what)
        return sizes

    def fit_values(
        self, name: str, batches: Iterable[tf.Tensor], most: int, min_count: int, what: str
    ) -> int:
        frequent = commonest(counted(batches, most), min_count, what)
        return len(self.write_vocabulary(f"{name}.txt", RESERVED + frequent, what))

    def vocabularies(self) -> dict[str, int]:
        own = {f"{name}.txt": size for name, size in self.fitted.column_sizes.items()}
        return super().vocabularies() | own

    def vocabulary_table(self, name: str) -> Tables:
        return {name: vocabulary.table(self.path(f"{name}.txt"), unknown=UNKNOWN_ID)}

    def load(self, stored: Tensors) -> Tensors:
        split = {name: tf.strings.split(stored[name], "\n") for name in self._names}
        padded = {name: values.to_tensor()[:, 1:] for name, values in split.items()}
        return {**padded, "length": tf.cast(split[TOKENS].row_lengths() - 1, tf.int32)}

    def tables(self) -> Tables:
        tables = dict(super().tables())
        for name in self._names[1:]:
            tables |= self.vocabulary_table(name)
        return tables

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        given = tf.shape(values[TOKENS])[1]
        length, steps = tf.clip_by_value(values["length"], 0, given), tf.maximum(1, given)

        def distinct(name: str) -> tuple[tf.Tensor, tf.Tensor]:
            """The column's different values, and which of them each of [B, T] is."""
            column = values[name][:, :steps]
            column = tf.pad(column, [[0, 0], [0, steps - tf.shape(column)[1]]], constant_values="")
            strings, which = tf.unique(tf.reshape(column, [-1]))
            return _tidy(strings), tf.reshape(which, [tf.size(length), steps])

        features = {"length": length}
        for name in self._names[1:]:
            strings, which = distinct(name)
            features[name] = tf.gather(tables[name].lookup(strings), which)
        return features | self.encode_tokens(*distinct(TOKENS), length, tables)

    @abc.abstractmethod
    def encode_tokens(
        self, tokens: tf.Tensor, which: tf.Tensor, length: tf.Tensor, tables: Tables
    ) -> Tensors:
        """From the batch's different tokens [U], and which of them each of [B, T] is."""

    def client(self, needed: Collection[str]) -> Step:
        further = zip(self._names[1:], self.columns[1:], strict=True)
        return step(
            sentences,
            tokens=self.columns[0].name,
            rules=rules_for_python([_CONTROLS]),
            encode=self.tokens_in_client(),
            further={name: (one.name, self.lookup_in_client(name)) for name, one in further},
        )

    def lookup_in_client(self, name: str) -> Step:
        return vocabulary.lookup_in_client(self.path(f"{name}.txt"), unknown=UNKNOWN_ID)

    @abc.abstractmethod
    def tokens_in_client(self) -> Step:
        """`encode_tokens`, from a list of sentences."""

    def inputs(self) -> list[Input]:
        first, *others = self.columns
        inputs = {
            TOKENS: Input(TOKENS, tf.string, (None,), first.name),
            "length": Input("length", tf.int32),
        }
        for column in others:
            name = input_name(column.name, inputs)
            inputs[name] = Input(name, tf.string, (None,), column.name, missing="")
        return list(inputs.values())

    def request(self, rows: Rows) -> Arrays:
        length = np.array(list(map(len, rows.inputs[self.columns[0].name])), np.int32)
        request = {"length": length}
        for one in self.inputs():
            if one.column is not None:
                padded = request[one.name] = np.full((len(length), max(1, *length)), "", object)
                for row, values in zip(padded, rows.inputs[one.column], strict=True):
                    row[: len(values)] = list(map(_composed, values))
        return request

    def example_request(self) -> Arrays:
        first, *others = (column.name for column in self.columns)
        tokens = ["An", "example", "sentence"]
        return self.request(Rows({first: [tokens], **{n: [[""] * len(tokens)] for n in others}}))

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        lists = {one.name: tf.io.RaggedFeature(tf.string) for one in self.inputs() if one.column}
        return _padded(tf.io.parse_example(serialized, lists))

    def raw_inputs(self) -> list[Input]:
        """Each is a sentence's values, with spaces between them."""
        return [dataclasses.replace(i, shape=(), missing="") for i in self.inputs() if i.column]

    def example_cells(self) -> Arrays:
        lists = self.example_request()
        return {i.name: np.array([" ".join(lists[i.name][0])], object) for i in self.raw_inputs()}

    def parse_cells(self, cells: Tensors) -> Tensors:
        return _padded({one.name: tf.strings.split(cells[one.name]) for one in self.raw_inputs()})

    def receive(self, inputs: Tensors) -> Tensors:
        given = [inputs[one.name] for one in self.inputs() if one.column is not None]
        return {**dict(zip(self._names, given, strict=True)), "length": inputs["length"]}

    def describe(self) -> list[str]:
        return [f"tagged sentences (further columns: {len(self.columns) - 1})"]

    def order(self) -> Order:
        return ByLength(lengths)

    def evaluation_batch_size(self, batch_size: int) -> int:
        return 128


def _padded(lists: Mapping[str, tf.RaggedTensor]) -> Tensors:
    length = tf.cast(lists[TOKENS].row_lengths(), tf.int32)
    return {**{name: values.to_tensor() for name, values in lists.items()}, "length": length}


def _composed(value: str) -> str:
    """Core TensorFlow cannot do this, so a server's clients must."""
    return unicodedata.normalize("NFC", value)


def lengths(stored: Tensors) -> tf.Tensor:
    joined = tf.strings.regex_replace(stored[TOKENS], "\n", "")
    return tf.strings.length(stored[TOKENS]) - tf.strings.length(joined)


def _tidy(strings: tf.Tensor) -> tf.Tensor:
    """Valid UTF-8 that fits on a line of a vocabulary."""
    valid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8")
    return tf.strings.regex_replace(valid, *_CONTROLS)


def stored_values(training: Shards, name: str) -> Iterator[tf.Tensor]:
    for batch in training.batches([name]):
        yield _tidy(tf.strings.split(batch[name], "\n")[:, 1:].values)


def counted(batches: Iterable[tf.Tensor], most: int) -> vocabulary.Counter:
    counter = vocabulary.Counter(most)
    for batch in batches:
        counter.add(batch)
    return counter


def commonest(counter: vocabulary.Counter, min_count: int, what: str) -> list[bytes]:
    return [one for one in counter.most_common(min_count, what) if one and one not in RESERVED]

"""Sentences to tag, of any length. The labels are states of the `TagSet`, int32 [B, T].

Features: `length` [B], and `extra1` [B, T] and so on for further columns. T is at least 1. Then

- for a BiLSTM: `words` [B, T]; `characters` [U, L] of the batch's U different tokens, and
  `spellings` [B, T], which says which of them each token is;
- for BERT: `pieces` [W, L] and `piece_count` [W] of its windows, and `first_pieces` [B, T, 2].
"""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import length_order
from input_fns.modalities.base import TARGET_PREFIX, Input
from input_fns.modalities.table import identifier
from input_fns.modalities.text import RESERVED, UNKNOWN_ID, TextModality
from input_fns.sources.source import Rows
from input_fns.sources.tagged.tag_set import TagSet
from input_fns.sources.tagged.windows import windows
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary, wordpiece
from input_fns.tokenizers import words as tokenizer

TOKENS = "tokens"
TAGS = f"{TARGET_PREFIX}_tags"

_STATES = f"{TARGET_PREFIX}_states"
_CHARACTERS = "characters"
_MOST_CHARACTERS = 10_000


def packed(values: Iterable[str]) -> str:
    return "".join("\n" + _composed(value).replace("\n", " ") for value in values)


def unpacked(stored: bytes) -> list[str]:
    return stored.decode().split("\n")[1:]


class TokensModality(TextModality):
    """It shares the text models' vocabulary of words, and their pretrained vectors."""

    has_classes = False

    @functools.cached_property
    def _tag_set(self) -> TagSet:
        return TagSet(self.layout)

    @property
    def _columns(self) -> list[str]:
        """Our own names for the layout's inputs."""
        return [TOKENS, *(f"extra{number}" for number in range(1, len(self.layout.inputs)))]

    @property
    def _is_for_bert(self) -> bool:
        return self.encoding.encoder == "bert"

    def store(self, rows: Rows) -> Tensors:
        assert rows.tags is not None
        columns = {
            name: [packed(values) for values in rows.inputs[column.name]]
            for name, column in zip(self._columns, self.layout.inputs, strict=True)
        }
        states = [self._tag_set.states(tags).astype("<i4").tobytes() for tags in rows.tags]
        stored = {**columns, TAGS: [packed(tags) for tags in rows.tags], _STATES: states}
        return {name: tf.constant(values, tf.string) for name, values in stored.items()}

    def fit(self, training: Shards) -> dict[str, Any]:
        sizes = {name: self._fit(name, _values(training, name)) for name in self._columns[1:]}
        tokens = _values(training, TOKENS)
        if self._is_for_bert:
            fitted = wordpiece.fit(self.schema, tokens)
            return {**fitted, "column_sizes": sizes}
        alphabet = self._fit(_CHARACTERS, (self._characters(batch).values for batch in tokens))
        return {**super().fit(training), "column_sizes": sizes, "alphabet_size": alphabet}

    def _frequent_words(self, training: Shards) -> list[bytes]:
        encoding = self.encoding
        words = (tokenizer.fold(batch, encoding.lowercase) for batch in _values(training, TOKENS))
        return _commonest(words, encoding.vocab_size, encoding.min_count, "words")

    def _fit(self, name: str, batches: Iterable[tf.Tensor]) -> int:
        if name == _CHARACTERS:
            # Those seen once stand in for those never seen.
            entries = _commonest(batches, _MOST_CHARACTERS, 2, name)
        else:
            entries = _commonest(batches, self.encoding.vocab_size, 1, "values of a column")
        vocabulary.write(self.path(f"{name}.txt"), RESERVED + entries)
        return len(RESERVED + entries)

    def training_batches(
        self, shards: Shards, batch_size: int, seed: int | None, start: int
    ) -> tf.data.Dataset:
        if seed is None:
            return super().training_batches(shards, batch_size, seed, start)
        stream = length_order.training_stream(shards, seed, start, _lengths)
        return stream.rebatch(batch_size, drop_remainder=True)

    def evaluation_batches(self, shards: Shards, batch_size: int) -> tf.data.Dataset:
        return length_order.evaluation_batches(shards, batch_size, _lengths)

    def load(self, stored: Tensors) -> Tensors:
        split = {name: tf.strings.split(stored[name], "\n") for name in self._columns}
        padded = {name: values.to_tensor()[:, 1:] for name, values in split.items()}
        return {**padded, "length": tf.cast(split[TOKENS].row_lengths() - 1, tf.int32)}

    def labels(self, stored: Tensors) -> tf.Tensor:
        steps = tf.maximum(1, tf.reduce_max(_lengths(stored)))
        states = tf.io.decode_raw(stored[_STATES], tf.int32, fixed_length=4 * steps)
        return tf.ensure_shape(states, [None, None])

    def inputs(self) -> list[Input]:
        first, *others = self.layout.inputs
        inputs = {
            TOKENS: Input(TOKENS, tf.string, (None,), first.name),
            "length": Input("length", tf.int32),
        }
        for column in others:
            name = identifier(column.name)
            while name in inputs:
                name += "_"
            inputs[name] = Input(name, tf.string, (None,), column.name, missing="")
        return list(inputs.values())

    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        length = np.array(list(map(len, rows.inputs[self.layout.inputs[0].name])), np.int32)
        request = {"length": length}
        for one in self.inputs():
            if one.column is not None:
                padded = request[one.name] = np.full((len(length), max(1, *length)), "", object)
                for row, values in zip(padded, rows.inputs[one.column], strict=True):
                    row[: len(values)] = list(map(_composed, values))
        return request

    def made_up_request(self) -> Mapping[str, np.ndarray]:
        first, *others = (column.name for column in self.layout.inputs)
        tokens = ["An", "example", "sentence"]
        return self.request(Rows({first: [tokens], **{n: [[""] * len(tokens)] for n in others}}))

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        lists = {one.name: tf.io.RaggedFeature(tf.string) for one in self.inputs() if one.column}
        parsed = tf.io.parse_example(serialized, lists)
        length = tf.cast(parsed[TOKENS].row_lengths(), tf.int32)
        return {**{name: values.to_tensor() for name, values in parsed.items()}, "length": length}

    def receive(self, inputs: Tensors) -> Tensors:
        given = [inputs[one.name] for one in self.inputs() if one.column is not None]
        return {**dict(zip(self._columns, given, strict=True)), "length": inputs["length"]}

    def tables(self) -> Mapping[str, Any]:
        names = self._columns[1:] + ([] if self._is_for_bert else [_CHARACTERS])
        tables = {n: vocabulary.table(self.path(f"{n}.txt"), unknown=UNKNOWN_ID) for n in names}
        if self._is_for_bert:
            return {**tables, "wordpiece": wordpiece.Tokenizer(self.schema)}
        return {**tables, **super().tables()}

    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        given = tf.shape(values[TOKENS])[1]
        length, steps = tf.clip_by_value(values["length"], 0, given), tf.maximum(1, given)

        def distinct(name: str) -> tuple[tf.Tensor, tf.Tensor]:
            """The column's different values, and which of them each of [B, T] is."""
            column = values[name][:, :steps]
            column = tf.pad(column, [[0, 0], [0, steps - tf.shape(column)[1]]], constant_values="")
            strings, which = tf.unique(tf.reshape(column, [-1]))
            return _tidy(strings), tf.reshape(which, [tf.size(length), steps])

        features = {"length": length}
        for name in self._columns[1:]:
            strings, which = distinct(name)
            features[name] = tf.gather(tables[name].lookup(strings), which)
        tokens, which = distinct(TOKENS)
        if self._is_for_bert:
            return features | self._windows(tokens, which, length, tables["wordpiece"])
        words = tables["words"].lookup(tokenizer.fold(tokens, self.encoding.lowercase))
        characters = self._characters(tokens)
        characters = characters.with_values(tables[_CHARACTERS].lookup(characters.values))
        return features | {
            "words": tf.gather(words, which),
            "spellings": which,
            _CHARACTERS: tf.pad(characters.to_tensor(), [[0, 0], [0, 1]]),
        }

    def _characters(self, tokens: tf.Tensor) -> tf.RaggedTensor:
        starts = tf.strings.substr(tokens, 0, self.encoding.max_word_length, unit="UTF8_CHAR")
        return tf.strings.unicode_split(starts, "UTF-8")

    def _windows(
        self, tokens: tf.Tensor, which: tf.Tensor, length: tf.Tensor, splitter: wordpiece.Tokenizer
    ) -> Tensors:
        places = tf.where(tf.sequence_mask(length, tf.shape(which)[1]))
        pieces = splitter.pieces_of_words(tokens)[:, : self.encoding.max_word_length]
        pieces = tf.gather(pieces, tf.gather_nd(which, places))
        found = windows(pieces, length, splitter.max_length, splitter.cls_id, splitter.sep_id)
        shape = tf.concat([tf.shape(which, tf.int64), [2]], axis=0)
        padded = tf.scatter_nd(places, found["first_pieces"], shape)
        return found | {"first_pieces": tf.ensure_shape(padded, [None, None, 2])}

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        return {"inputs": {TOKENS: " ".join(unpacked(stored[TOKENS]))[:2000]}, "image_png": None}


def _composed(value: str) -> str:
    """Core TensorFlow cannot do this, so a server's clients must."""
    return unicodedata.normalize("NFC", value)


def _lengths(stored: Tensors) -> tf.Tensor:
    return tf.strings.length(stored[_STATES]) // 4


def _tidy(strings: tf.Tensor) -> tf.Tensor:
    """Valid UTF-8 that fits on a line of a vocabulary."""
    valid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8")
    return tf.strings.regex_replace(valid, r"\p{Cc}", " ")


def _values(training: Shards, name: str) -> Iterator[tf.Tensor]:
    for batch in training.batches([name]):
        yield _tidy(tf.strings.split(batch[name], "\n")[:, 1:].values)


def _commonest(batches: Iterable[tf.Tensor], most: int, min_count: int, what: str) -> list[bytes]:
    counter = vocabulary.Counter(most)
    for batch in batches:
        counter.add(batch)
    return [one for one in counter.most_common(min_count, what) if one and one not in RESERVED]

"""Texts as one stream of tokens, each text followed by an end of line.

A shard of the cache is cut into as many stretches as a batch has rows, and each batch takes the
next window of every stretch. Features, with T the window:

    ids        [B, T + 1]  a token of context, then the T to predict, which the target takes
    length     [B]         how many of those count; less than T only at the end of an evaluation
    stream     [B]         the row's place in the whole batch, which a replica sees a part of
    continues  [B]         whether the window follows the one that this stream had before

An export's features are `text` [B], `length` [B] and `ids`, the ids of all the texts end to end.
The more frequent a token, the lower its id; those that a warm start adds come last.
"""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import tensorflow as tf

from input_fns.clients.settings import Step, rules_for_python, step
from input_fns.clients.words import end_to_end, stream_ids
from input_fns.errors import DataError
from input_fns.features.feature import Tables
from input_fns.features.text import TextColumns
from input_fns.sources.source import Rows
from input_fns.store.order import ENDLESS, Order
from input_fns.store.shards import SIZE, Shards, Tensors
from input_fns.tokenizers import stream_tokens, vocabulary
from input_fns.tokenizers import words as tokenizer

END_OF_LINE_ID = 0
UNKNOWN_ID = 1
EVALUATION_STREAMS = 16  # a score would move with this, so no batch size may change it

_TOKENS = "tokens.txt"
_RESERVED = [stream_tokens.END_OF_LINE.encode(), stream_tokens.UNKNOWN.encode()]
_TEXTS_AT_ONCE = 1024  # a token takes six times the memory of its id

# Rewriting the source of every function that a dataset calls would take seconds.
_as_written = tf.autograph.experimental.do_not_convert


@dataclasses.dataclass(frozen=True)
class FittedStream:
    vocab_size: int = 0


class Stream(TextColumns, name="stream"):
    grows = is_encoded_by_client = True
    unknown_id = UNKNOWN_ID
    end_id = -1  # ends a continuation early; none does here
    fitted: FittedStream

    def store(self, rows: Rows) -> Tensors:
        texts = tf.constant(self.request(rows)["text"], tf.string)
        return {"text": texts, SIZE: self._split(texts).row_lengths() + 1}

    def storage_key(self) -> Any:
        return self.settings.level

    def fit(self, training: Shards) -> FittedStream:
        counter = vocabulary.Counter(self.settings.vocab_size)
        for batch in training.batches(["text"]):
            tokens = self._fold(self._split(batch["text"]).values)
            counter.add(tokens[tf.reduce_all(tf.not_equal(tokens[:, None], _RESERVED), axis=1)])
        what = "characters" if self.settings.level == "char" else "words"
        frequent = counter.most_common(self.settings.min_count, what)
        entries = self.write_vocabulary(_TOKENS, _RESERVED + frequent, what)
        if entries == _RESERVED:
            raise DataError(
                f"none of the training {what} occurs {self.settings.min_count} times; give more "
                "text, or set the hparam min_count=1 or level=char"
            )
        return FittedStream(len(entries))

    def vocabularies(self) -> dict[str, int]:
        return {_TOKENS: self.fitted.vocab_size}

    def tables(self) -> Tables:
        return {"tokens": vocabulary.table(self.path(_TOKENS), unknown=UNKNOWN_ID)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        if "ids" in values:
            return values
        ids = self.served_ids(values["text"], tables["tokens"])
        return {**values, "ids": ids.values, "length": tf.cast(ids.row_lengths(), tf.int32)}

    def speller(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        """From a text and the ids [N] that follow it to what should be appended."""
        table = vocabulary.reverse_table(self.path(_TOKENS))
        return lambda text, ids: stream_tokens.continuation(
            text, table.lookup(tf.cast(ids, tf.int64)), self.settings.level
        )

    def ids(self, texts: tf.Tensor, table: Any) -> tf.RaggedTensor:
        tokens = self._split(texts)
        ids = tokens.with_values(tf.cast(table.lookup(self._fold(tokens.values)), tf.int32))
        return tf.concat([ids, tf.fill([tf.size(texts), 1], END_OF_LINE_ID)], axis=1)

    def served_ids(self, texts: tf.Tensor, table: Any) -> tf.RaggedTensor:
        return self.ids(texts, table)

    def client(self, needed: Collection[str]) -> Step:
        return step(end_to_end, column=self.columns[0].name, ids_of=self.ids_in_client())

    def ids_in_client(self) -> Step:
        path, settings = self.path(_TOKENS), self.settings
        return step(
            stream_ids,
            rules=rules_for_python(stream_tokens.rewrites(settings.level)),
            by_character=settings.level == "char",
            id_of=vocabulary.lookup_in_client(
                path, unknown=UNKNOWN_ID, lowercase=settings.lowercase
            ),
            end_of_line=END_OF_LINE_ID,
        )

    def with_context(self, ids: tf.Tensor) -> tf.Tensor:
        """Of one text's ids [N]: those that a network reads. All but the first are predicted."""
        return tf.concat([[END_OF_LINE_ID], ids], axis=0)

    def prompt(self, ids: tf.Tensor) -> tf.Tensor:
        """Of a text that is to go on, so that its line has not ended."""
        return ids[:-1]

    def _split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return stream_tokens.split(texts, self.settings.level)

    def _fold(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokenizer.fold(tokens, self.settings.lowercase)

    def describe(self) -> list[str]:
        return ["streams"]

    def order(self) -> Order:
        return _Windows(self)


class _Windows(Order):
    """Each batch goes on where the one before it ended."""

    is_sequential = True

    def __init__(self, feature: Stream) -> None:
        self._feature, self._window = feature, feature.settings.max_length

    def epoch_size(self, training: Shards) -> int:
        tokens = sum(int(tf.reduce_sum(batch[SIZE])) for batch in training.batches([SIZE]))
        return -(-tokens // self._window)

    @_as_written
    def training_batches(
        self, shards: Shards, batch_size: int, seed: int | None, start: int
    ) -> tf.data.Dataset:
        """With a seed, each epoch takes the shards in a new order, and cuts them at new places."""
        ids_of, count = self._reader(shards), len(shards.counts)

        def epochs(sizes: tf.Tensor) -> tf.data.Dataset:
            steps = self._steps(sizes, batch_size)
            first_epoch = start // batch_size // tf.reduce_sum(steps)

            def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
                order, offsets = tf.range(count, dtype=tf.int64), tf.zeros_like(sizes)
                if seed is not None:
                    key = tf.stack([tf.constant(seed, tf.int64), epoch])
                    offsets = tf.random.stateless_uniform([count], key, 0, 2**40, tf.int64)
                    order = tf.cast(tf.argsort(offsets), tf.int64)
                in_order = tf.gather(steps, order)
                before = epoch * tf.reduce_sum(steps) + tf.cumsum(in_order, exclusive=True)
                skips = tf.maximum(start // batch_size - before, 0)
                plan = tuple(part[skips < in_order] for part in (order, offsets, skips))
                return tf.data.Dataset.from_tensor_slices(plan).flat_map(one_shard)

            return tf.data.Dataset.range(first_epoch, ENDLESS).flat_map(one_epoch)

        def one_shard(shard: tf.Tensor, offset: tf.Tensor, skip: tf.Tensor) -> tf.data.Dataset:
            return ids_of(shard).flat_map(
                lambda ids: self._windows(ids, batch_size, offset, skip, once=False)
            )

        sizes = tf.data.Dataset.range(count).map(
            lambda shard: tf.reduce_sum(shards.load(shard, [SIZE])[SIZE])
        )
        return sizes.batch(count).flat_map(epochs)

    @_as_written
    def evaluation_batches(self, shards: Shards, batch_size: int) -> tf.data.Dataset:
        ids = tf.data.Dataset.range(len(shards.counts)).flat_map(self._reader(shards))
        return ids.flat_map(lambda ids: self._windows(ids, EVALUATION_STREAMS, 0, 0, once=True))

    def _reader(self, shards: Shards) -> Callable[[tf.Tensor], tf.data.Dataset]:
        """From a shard's number to one element: all its ids."""
        table = self._feature.tables()["tokens"]

        def ids_of(shard: tf.Tensor) -> tf.data.Dataset:
            stored = shards.load(shard, ["text", SIZE])
            pieces = tf.data.Dataset.from_tensors(stored["text"]).rebatch(_TEXTS_AT_ONCE)
            ids = pieces.map(lambda texts: self._feature.ids(texts, table).values)
            return ids.rebatch(tf.reduce_sum(stored[SIZE])[None])

        return ids_of

    def _steps(self, tokens: tf.Tensor, streams: int) -> tf.Tensor:
        return -(-tokens // (streams * self._window))

    def _windows(
        self, ids: tf.Tensor, streams: int, offset: Any, skip: Any, *, once: bool
    ) -> tf.data.Dataset:
        """The ids form a ring, so an end of line precedes the first. `once` counts none twice."""
        window, size = self._window, tf.size(ids, tf.int64)
        steps = self._steps(size, streams)

        def batch(number: tf.Tensor) -> Tensors:
            firsts = (tf.range(streams, dtype=tf.int64) * steps + number) * window
            places = offset + firsts[:, None] + tf.range(-1, window, dtype=tf.int64)
            length = tf.clip_by_value(size - firsts, 0 if once else window, window)
            return {
                "ids": tf.ensure_shape(tf.gather(ids, places % size), [streams, window + 1]),
                "length": tf.cast(length, tf.int32),
                "stream": tf.range(streams),
                "continues": tf.fill([streams], number > 0),
            }

        return tf.data.Dataset.range(skip, steps).map(batch)

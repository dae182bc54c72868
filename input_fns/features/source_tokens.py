"""The columns that a text is written from, as one row of words or characters that it may copy.

Features, [B, S] for the source: `tokens`, their `ids`, their `columns`, `firsts` (the first place
of the same token), `is_tag` and `length` [B]. Where the batch has the
text to write, [B, T]: its `targets`, their `target_places` in the source or -1, and `steps` [B].

A word brings the space before it along, so tokens that are simply joined give the text back.
"""

import dataclasses
import logging
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Tables, warn_of_cut
from input_fns.features.tfidf import TableTexts
from input_fns.sources.names import listed
from input_fns.store.order import ByLength, Order
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import pieces, vocabulary

TARGET = "target_text"  # where the target stores the text to write
END_ID, UNKNOWN_ID = 0, 1

_RESERVED = [b"[the end]", b"[an unknown token]"]  # no token has a space inside it
_FILE = "tokens.txt"
_BLANKS = r"[\p{Z}\x00-\x09\x0b-\x1f\x{85}]+"
_LINE_BREAK = "\x1e"  # in a vocabulary. In a text this is a blank.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKENS = {
    "char": r"(?s).",
    "word": rf" ?(?:[{_UNSPACED}]|(?:[^{_UNSPACED}\PL]\pM*)+|\pN+|[^ ])",
}
_FEW_WORDS = 2.5  # in the mean text to write
_MOST_TAGS, _LEAST_USES = 500, 10  # the latter on average

_log = logging.getLogger(__name__)


class SourceColumns(TableTexts):
    """However they are split."""

    def order(self) -> Order:
        """Short examples count as equally long, or a batch would hold only one kind of them."""

        def about_the_words(stored: Tensors) -> tf.Tensor:
            return tf.reduce_sum(tf.strings.length(stored[self.key]), axis=-1) // 48 * 8

        return ByLength(about_the_words)

    def evaluation_batch_size(self, batch_size: int) -> int:
        return 64


@dataclasses.dataclass(frozen=True)
class FittedSource:
    level: str = "word"
    tag_columns: tuple[str, ...] = ()  # such as N;ACC;PL, of which each part is one token
    vocab_size: int = 0
    longest_target: int = 0


class SourceTokens(SourceColumns, name="source_tokens"):
    grows = is_encoded_by_client = True
    fitted: FittedSource

    def is_needed(self) -> bool:
        return not self.settings.pretrained

    def fit(self, training: Shards) -> FittedSource:
        fitted = self.donor.fitted if self.donor else self._how_to_split(training)
        counter, most = vocabulary.Counter(self.settings.vocab_size), self.settings.max_length
        longest, overlong = fitted.longest_target, 0
        for batch in training.batches([self.key, TARGET]):
            source, target = self._source(batch, fitted)[0], _split(batch[TARGET], fitted.level)
            lengths = np.stack([source.row_lengths(), target.row_lengths()])
            longest = max(longest, int(lengths[1].max()))
            overlong += int(np.sum(lengths.max(axis=0) >= most))
            # A copied token counts once, so one that only a single example has stays unknown.
            both = tf.concat([source, target], axis=1)
            distinct, ids = tf.unique(both.values, tf.int64)
            size = tf.size(distinct, tf.int64)
            counter.add(tf.gather(distinct, tf.unique(both.value_rowids() * size + ids)[0] % size))
        warn_of_cut(overlong, "examples", f"{most} tokens")
        entries = [*_RESERVED, *counter.most_common(self.settings.min_count, "tokens")]
        size = len(self.write_vocabulary(_FILE, entries, "tokens"))
        return dataclasses.replace(fitted, vocab_size=size, longest_target=longest)

    def _how_to_split(self, training: Shards) -> FittedSource:
        def batches(key: str) -> Iterator[tf.Tensor]:
            return (batch[key] for batch in training.batches([key]))

        level, tag_columns = self.settings.level, []
        if level == "auto":
            words = sum(int(tf.size(tf.strings.split(one).values)) for one in batches(TARGET))
            level = "char" if words < _FEW_WORDS * training.examples else "word"
        for index, column in enumerate(self.columns) if self.columns[1:] else ():
            counter = vocabulary.Counter(_MOST_TAGS + 1)
            for batch in batches(self.key):
                counter.add(_split(batch[:, index], "tags").values)
            if len(counter.counts()) <= min(_MOST_TAGS, counter.total / _LEAST_USES):
                tag_columns.append(column.name)
        if level == "word" or len(tag_columns) == len(self.columns):
            tag_columns = []
        tags = f", and {listed(tag_columns)} as tags" if tag_columns else ""
        _log.info(
            "Reading %s%s (hparam level).", "words" if level == "word" else "characters", tags
        )
        return FittedSource(level, tuple(tag_columns))

    def _source(self, values: Tensors, fitted: FittedSource) -> list[tf.RaggedTensor]:
        """The tokens, with an end after each column, and the number of each one's column."""
        cells, parts = tf.unstack(values[self.key], len(self.columns), axis=1), []
        for number, (column, texts) in enumerate(zip(self.columns, cells, strict=True)):
            tokens = _split(texts, "tags" if column.name in fitted.tag_columns else fitted.level)
            tokens = self._ended(tokens)
            parts.append([tokens, tokens.with_values(tf.fill(tf.shape(tokens.values), number))])
        return [tf.concat(list(each), axis=1) for each in zip(*parts, strict=True)]

    def _ended(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        ends = tf.fill([tokens.nrows(), 1], _RESERVED[END_ID])
        return tf.concat([tokens[:, : self.settings.max_length - 1], ends], axis=1)

    def vocabularies(self) -> dict[str, int]:
        return {_FILE: self.fitted.vocab_size}

    def tables(self) -> Tables:
        return {_FILE: vocabulary.table(self.path(_FILE), unknown=UNKNOWN_ID)}

    @tf.autograph.experimental.do_not_convert
    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        ragged, columns = self._source(values, self.fitted)
        tokens, length = _padded(ragged)
        columns, ids = _padded(columns)[0], tf.cast(tables[_FILE].lookup(tokens), tf.int32)
        has_tags = [column.name in self.fitted.tag_columns for column in self.columns]
        found = {"tokens": tokens, "ids": ids, "columns": columns, "length": length}
        found["is_tag"] = tf.gather(has_tags, columns)
        found["firsts"] = _places(tokens, tokens)
        if TARGET in values:
            target, steps = _padded(self._ended(_split(values[TARGET], self.fitted.level)))
            found["targets"] = tf.cast(tables[_FILE].lookup(target), tf.int32)
            found |= {"target_places": _places(target, tokens), "steps": steps}
        return found

    def spelt(self, ids: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """[B] of text. An id [B, T] past the vocabulary is a place among the source's tokens."""
        size = self.fitted.vocab_size
        known = vocabulary.reverse_table(self.path(_FILE)).lookup(tf.cast(ids, tf.int64))
        copied = tf.gather(tokens, tf.maximum(ids - size, 0), batch_dims=1)
        parts = tf.where(ids < size, tf.where(tf.equal(ids, END_ID), "", known), copied)
        text = tf.strings.reduce_join(parts, axis=1)
        return tf.strings.strip(tf.strings.regex_replace(text, _LINE_BREAK, "\n"))

    def describe(self) -> list[str]:
        return [f"{column.name} (text to write from)" for column in self.columns]


def _split(texts: tf.Tensor, level: str) -> tf.RaggedTensor:
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    texts = tf.strings.strip(tf.strings.regex_replace(texts, _BLANKS, " "))
    texts = tf.strings.regex_replace(texts, " ?\n ?", _LINE_BREAK)
    if level == "tags":
        texts = tf.strings.regex_replace(texts, "[ ;,|]+", " ")
        return tf.strings.split(texts)
    texts = tf.strings.regex_replace(texts, "^.", r" \0") if level == "word" else texts
    return pieces.cut(texts, _TOKENS[level], pieces.MARK + rb"\0")


def _padded(rows: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    length = tf.cast(rows.row_lengths(), tf.int32)
    return rows.to_tensor(shape=[tf.size(length), tf.maximum(1, tf.reduce_max(length))]), length


def _places(wanted: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """The first place of each of [B, T] in its row of [B, S], or -1."""
    keys = [tf.strings.to_hash_bucket_fast(one, 1 << 62) for one in (wanted, tokens)]
    same = tf.cast(tf.equal(keys[0][:, :, tf.newaxis], keys[1][:, tf.newaxis]), tf.int32)
    return tf.where(tf.reduce_max(same, axis=2) > 0, tf.argmax(same, 2, tf.int32), -1)

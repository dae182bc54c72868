"""A text, or a pair, as BERT reads it: [CLS] text [SEP] pair [SEP].

Features: `ids` and `segments` [B, T], and `length` [B].
"""

import dataclasses
from collections.abc import Collection, Iterable

import tensorflow as tf

from input_fns.clients.pieces import pieces_of_texts
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Feature, Tables, warn_of_cut
from input_fns.features.text import TextColumns
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import fitting
from input_fns.tokenizers.fitting import FittedPieces
from input_fns.tokenizers.pieces import VOCABULARY
from input_fns.tokenizers.wordpiece import words

_MOST_PIECES = 8192  # in a batch to evaluate


class PieceFeature(Feature):
    """It has a vocabulary of word pieces, which is learnt or comes with a checkpoint."""

    is_encoded_by_client = True
    fitted: FittedPieces

    def fit_pieces(self, texts: Iterable[tf.Tensor]) -> FittedPieces:
        """`texts` are read only if a vocabulary must be learnt."""
        if self.donor:
            shared = (field.name for field in dataclasses.fields(FittedPieces))
            fitted = FittedPieces(**{name: getattr(self.donor.fitted, name) for name in shared})
        elif self.settings.pretrained:
            fitted = fitting.from_checkpoint(self.settings.pretrained, self.directory)
        else:
            fitted = fitting.from_texts(texts, self.settings, self.directory)
        return fitted.reading(self.settings.max_length)

    def vocabularies(self) -> dict[str, int]:
        pieces = self.fitted.wordpiece
        return {VOCABULARY: pieces.vocab_size, **words.replacement_count(pieces.rules)}

    def tables(self) -> Tables:
        return {"wordpiece": self.fitted.tokenizer(self.directory)}

    def warn_of_long_texts(self, batches: Iterable[list[tf.Tensor]], fitted: FittedPieces) -> None:
        tokenizer = fitted.tokenizer(self.directory)
        max_length, overlong = fitted.wordpiece.max_length, 0
        for texts in batches:
            room = fitted.wordpiece.room(len(texts))
            may_be_long = sum(map(tf.strings.length, texts)) > room // 2
            pieces = sum(tokenizer.pieces(one[may_be_long]).row_lengths() for one in texts)
            overlong += int(tf.math.count_nonzero(pieces > room))
        is_new = not (fitted.architecture or fitted.pretrained)
        can_grow = is_new or max_length < fitted.wordpiece.positions
        warn_of_cut(overlong, "examples", f"{max_length} pieces", can_grow)

    @tf.autograph.experimental.do_not_convert  # converting is needless, and takes a second
    def encode_texts(self, given: list[tf.Tensor], tables: Tables) -> Tensors:
        """Of a text [B], or of a pair."""
        tokenizer, known = tables["wordpiece"], self.fitted.wordpiece
        texts = [tokenizer.pieces(text) for text in given]
        lengths = [tf.cast(text.row_lengths(), tf.int32) for text in texts]
        lengths = _shortened(lengths, known.room(len(texts)))
        separators = [*[known.separators] * (len(texts) - 1), 1]  # after each text
        length = 1 + sum(lengths) + sum(separators)
        steps = tf.range(tf.maximum(1, tf.reduce_max(length)))[tf.newaxis]
        ids = tf.where(tf.equal(steps, 0), known.cls_id, known.pad_id)
        start = tf.ones_like(length)[:, tf.newaxis]
        for text, kept, count in zip(texts, lengths, separators, strict=True):
            place, end = steps - start, kept[:, tf.newaxis]
            inside = (place >= 0) & (place < end)
            index = tf.cast(text.row_starts(), tf.int32)[:, tf.newaxis] + place
            found = tf.gather(tf.pad(text.values, [[1, 0]]), tf.where(inside, index + 1, 0))
            follows = (place >= end) & (place < end + count)
            ids = tf.where(inside, found, tf.where(follows, known.sep_id, ids))
            start += end + count
        is_second = (steps > lengths[0][:, tf.newaxis] + separators[0]) & (steps < start)
        return {"ids": ids, "segments": tf.cast(is_second, tf.int32), "length": length}

    def texts_in_client(self, texts: list[list[str]]) -> Step:
        """`encode_texts`. Each text is some columns, joined."""
        known = self.fitted.wordpiece
        return step(
            pieces_of_texts,
            texts=texts,
            tokenize=self.fitted.tokenizer(self.directory).in_client(),
            room=known.room(len(texts)),
            first=known.cls_id,
            separators=[known.sep_id] * known.separators,
            padding=known.pad_id,
        )

    def batch_size_for_attention(self, batch_size: int) -> int:
        """To evaluate with. Attention's memory grows with the square of a text's length."""
        return max(batch_size, min(256, _MOST_PIECES // self.settings.max_length))


class WordPieces(TextColumns, PieceFeature, name="wordpiece"):
    def fit(self, training: Shards) -> FittedPieces:
        names = [one.name for one in self.inputs()]
        fitted = self.fit_pieces(batch[name] for batch in training.batches(names) for name in names)
        self.warn_of_long_texts((list(one.values()) for one in training.batches(names)), fitted)
        return fitted

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return self.encode_texts([values[one.name] for one in self.inputs()], tables)

    def client(self, needed: Collection[str]) -> Step:
        return self.texts_in_client([[column.name] for column in self.columns])

    def describe(self) -> list[str]:
        return [f"{texts} as word pieces" for texts in super().describe()]

    def evaluation_batch_size(self, batch_size: int) -> int:
        return self.batch_size_for_attention(batch_size)

    def with_static_shapes(self, features: Tensors, batch_size: int) -> Tensors:
        """Pads to `max_length`, for XLA. A model that knows T keeps every shape static."""
        steps = self.fitted.wordpiece.max_length
        static = {}
        for name, values in features.items():
            if values.shape.rank == 2:
                values = tf.pad(values, [[0, 0], [0, steps - tf.shape(values)[1]]])
            static[name] = tf.ensure_shape(values, [batch_size, steps][: values.shape.rank])
        return static


def _shortened(lengths: list[tf.Tensor], room: int) -> list[tf.Tensor]:
    """The longer text of a pair is cut first, and then keeps any odd place."""
    if len(lengths) == 1:
        return [tf.minimum(lengths[0], room)]
    first, second = lengths
    half = room // 2 + tf.cast(first > second, tf.int32) * (room % 2)
    first = tf.minimum(first, tf.maximum(half, room - second))
    return [first, tf.minimum(second, room - first)]

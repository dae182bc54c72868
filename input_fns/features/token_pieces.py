"""Sentences as lists of tokens, as BERT reads them. A long one is cut into windows that overlap.

Features: `length` and the further columns of `tokens`; `pieces` [W, L] and `piece_count` [W] of
the windows, and `first_pieces` [B, T, 2], which says where in them each token starts.
"""

import dataclasses
from collections.abc import Mapping

import tensorflow as tf

from input_fns.clients.pieces import pieces_in_windows
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Tables
from input_fns.features.token_columns import TOKENS, TokenColumns, stored_values
from input_fns.features.wordpiece import PieceFeature
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers.fitting import FittedPieces


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittedTokenPieces(FittedPieces):
    column_sizes: Mapping[str, int]


class TokenPieces(TokenColumns, PieceFeature, name="token_pieces"):
    fitted: FittedTokenPieces

    def is_needed(self) -> bool:
        return self.settings.encoder == "bert"

    def fit(self, training: Shards) -> FittedTokenPieces:
        sizes = self.fit_columns(training)
        fitted = self.fit_pieces(stored_values(training, TOKENS))
        return FittedTokenPieces(**vars(fitted), column_sizes=sizes)

    def encode_tokens(
        self, tokens: tf.Tensor, which: tf.Tensor, length: tf.Tensor, tables: Tables
    ) -> Tensors:
        known = self.fitted.wordpiece
        places = tf.where(tf.sequence_mask(length, tf.shape(which)[1]))
        pieces = tables["wordpiece"].pieces_of_words(tokens)[:, : self.settings.max_word_length]
        pieces = tf.gather(pieces, tf.gather_nd(which, places))
        found = windows(pieces, length, known.max_length, known.cls_id, known.sep_id)
        shape = tf.concat([tf.shape(which, tf.int64), [2]], axis=0)
        padded = tf.scatter_nd(places, found["first_pieces"], shape)
        return found | {"first_pieces": tf.ensure_shape(padded, [None, None, 2])}

    def tokens_in_client(self) -> Step:
        known, tokenizer = self.fitted.wordpiece, self.fitted.tokenizer(self.directory)
        return step(
            pieces_in_windows,
            tokenize=tokenizer.in_client(),
            prefix=tokenizer.word_prefix,
            max_word_length=self.settings.max_word_length,
            room=known.max_length - 2,
            special=[known.cls_id, known.sep_id, known.unknown_id],
        )

    def describe(self) -> list[str]:
        return [f"{sentences} as word pieces" for sentences in super().describe()]


def windows(
    pieces: tf.RaggedTensor, length: tf.Tensor, size: int, first: int, last: int
) -> Tensors:
    """From the pieces of each token [N, (pieces)], and the tokens in each sentence [B].

    `pieces` [W, at most size] has the ids `first` and `last` round each window, and `piece_count`
    is [W]. `first_pieces` [N, 2] is where a token starts, in the window that has it most central.
    """
    room = size - 2
    stride = max(1, room // 2)
    splits = tf.cast(pieces.row_splits, tf.int32)
    borders = tf.gather(splits, tf.concat([[0], tf.cumsum(length)], axis=0))
    begins, total = borders[:-1], borders[1:] - borders[:-1]  # of each sentence's pieces
    spare = tf.maximum(total - room, 0)
    counts = 1 + (spare + stride - 1) // stride

    numbers = tf.ragged.range(counts, row_splits_dtype=tf.int32)
    owner = numbers.value_rowids()
    starts = tf.minimum(numbers.values * stride, tf.gather(spare, owner)) + tf.gather(begins, owner)
    sizes = tf.minimum(tf.gather(total, owner), room)
    columns = tf.range(tf.reduce_max(tf.concat([[0], sizes], axis=0)) + 2)
    # Index 0 is `first`, 1 is `last`, and the pieces follow. `last` also pads.
    index = tf.where(columns <= sizes[:, tf.newaxis], starts[:, tf.newaxis] + columns + 1, 1)
    ids = tf.concat([[first, last], tf.cast(pieces.values, tf.int32)], axis=0)

    sentence = tf.repeat(tf.range(tf.size(length)), length)
    central = (splits[:-1] - tf.gather(begins, sentence) - (room - stride) // 2) // stride
    window = tf.clip_by_value(central, 0, tf.gather(counts, sentence) - 1)
    window += tf.gather(numbers.row_splits, sentence)
    return {
        "pieces": tf.gather(ids, tf.where(columns > 0, index, 0)),
        "piece_count": sizes + 2,
        "first_pieces": tf.stack([window, splits[:-1] - tf.gather(starts, window) + 1], axis=1),
    }

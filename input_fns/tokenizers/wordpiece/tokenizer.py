"""WordPiece (Wu et al., 2016) in core TensorFlow ops, so that an export takes raw text."""

import dataclasses
import os
from typing import Any

import tensorflow as tf

from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.wordpiece.words import Rules, Splitter, regrouped

VOCABULARY = "pieces.txt"
CONTINUES = "##"  # starts a piece that does not start a word
LONGEST_WORD = 100  # in characters; a longer one is unknown


@dataclasses.dataclass(frozen=True, kw_only=True)
class PieceVocabulary:
    rules: Rules
    vocab_size: int
    positions: int  # that the encoder's table has
    longest_piece: int  # in bytes
    pad_id: int
    unknown_id: int
    cls_id: int
    sep_id: int
    mask_id: int
    max_length: int = 0  # that this run reads, counting [CLS] and [SEP]


class Tokenizer:
    """Makes lookup tables, which a `Dataset.map` may use but not create."""

    def __init__(self, pieces: PieceVocabulary, directory: str) -> None:
        self.unknown_id, self._longest_piece = pieces.unknown_id, pieces.longest_piece
        self._split = Splitter(pieces.rules, directory)
        self._ids = vocabulary.table(os.path.join(directory, VOCABULARY), unknown=-1)

    def pieces(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] -> int32 [B, (pieces)]."""
        words = self._split(texts)
        distinct, places = tf.unique(words.values)
        found = self._match(distinct)
        return regrouped(tf.gather(_ragged(found), places), words)

    def pieces_of_words(self, tokens: tf.Tensor) -> tf.RaggedTensor:
        """As `pieces`, but a token that cleaning leaves nothing of is [UNK]."""
        pieces = self.pieces(tokens)
        missing = tf.cast(tf.equal(pieces.row_lengths(), 0), tf.int64)
        unknown = tf.fill([tf.reduce_sum(missing)], self.unknown_id)
        return tf.concat([pieces, tf.RaggedTensor.from_row_lengths(unknown, missing)], axis=1)

    def _match(self, words: tf.Tensor) -> tf.Tensor:
        """[N] -> [N, most pieces], padded with -1. Each turn takes every word's longest next piece.

        Pieces are cut by bytes: a cut inside a character matches nothing.
        """

        def take_piece(rests: tf.Tensor, found: tf.Tensor, failed: tf.Tensor) -> Any:
            rows = tf.where(tf.not_equal(rests, ""))
            rest = tf.gather_nd(rests, rows)
            left = tf.strings.length(rest)
            sizes = tf.range(tf.minimum(tf.reduce_max(left), self._longest_piece)) + 1
            starts = tf.strings.substr(rest[:, tf.newaxis], tf.zeros_like(sizes), sizes)
            prefix = tf.where(tf.shape(found)[1] > 0, CONTINUES, "")
            ids = tf.cast(self._ids.lookup(tf.strings.join([prefix, starts])), tf.int32)
            size = tf.reduce_max(tf.where(ids >= 0, sizes, 0), axis=1)
            piece = tf.gather(ids, tf.maximum(size - 1, 0), batch_dims=1)
            taken = tf.where(size > 0, tf.minimum(size, left), left)
            column = tf.tensor_scatter_nd_update(tf.fill(tf.shape(rests), -1), rows, piece)
            return (
                tf.tensor_scatter_nd_update(rests, rows, tf.strings.substr(rest, taken, left)),
                tf.concat([found, column[:, tf.newaxis]], axis=1),
                tf.tensor_scatter_nd_update(failed, rows, piece < 0),
            )

        too_long = tf.strings.length(words, unit="UTF8_CHAR") > LONGEST_WORD
        _, found, failed = tf.while_loop(
            lambda rests, *_: tf.reduce_any(tf.not_equal(rests, "")),
            take_piece,
            (tf.where(too_long, "", words), tf.zeros([tf.size(words), 0], tf.int32), too_long),
            shape_invariants=tuple(map(tf.TensorShape, ([None], [None, None], [None]))),
        )
        failed = failed[:, tf.newaxis]
        return tf.concat([tf.where(failed, self.unknown_id, -1), tf.where(failed, -1, found)], 1)


def _ragged(padded: tf.Tensor) -> tf.RaggedTensor:
    present = padded >= 0
    lengths = tf.math.count_nonzero(present, axis=1)
    values = tf.gather_nd(padded, tf.where(present))
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)

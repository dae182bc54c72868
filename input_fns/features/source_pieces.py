"""The columns that a text is written from, as T5 reads them: "name: cell name: cell </s>".

One column goes without its name. Features: `ids` [B, S] and `length` [B], and where the batch has
the text to write, its `targets` [B, T] and `steps` [B].
"""

import dataclasses
import logging

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Tables, warn_of_cut
from input_fns.features.source_tokens import TARGET, SourceColumns
from input_fns.features.wordpiece import PieceFeature
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.fitting import FittedPieces
from input_fns.tokenizers.pieces import VOCABULARY

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittedSourcePieces(FittedPieces):
    longest_target: int


class SourcePieces(SourceColumns, PieceFeature, name="source_pieces"):
    fitted: FittedSourcePieces

    def is_needed(self) -> bool:
        return bool(self.settings.pretrained)

    def fit(self, training: Shards) -> FittedSourcePieces:
        fitted = self.fit_pieces(())
        known, tokenizer = fitted.wordpiece, fitted.tokenizer(self.directory)
        longest = overlong = unwritable = 0
        for batch in training.batches([self.key, TARGET]):
            source, target = map(tokenizer.pieces, (self._source(batch), batch[TARGET]))
            lengths = np.stack([source.row_lengths(), target.row_lengths()])
            longest = max(longest, int(lengths[1].max()))
            overlong += int(np.sum(lengths.max(axis=0) >= known.max_length))
            unwritable += len(np.unique(target.value_rowids()[target.values == known.unknown_id]))
        warn_of_cut(overlong, "examples", f"{known.max_length} pieces")
        if unwritable:
            _log.warning(
                "%s texts to write have characters that %s lacks, and can never write; without "
                "the hparam pretrained, the model has them all",
                f"{unwritable:,}",
                self.settings.pretrained,
            )
        return FittedSourcePieces(**vars(fitted), longest_target=longest)

    def _source(self, values: Tensors) -> tf.Tensor:
        cells = tf.unstack(values[self.key], len(self.columns), axis=1)
        named = [f"{one.name}: " + texts for one, texts in zip(self.columns, cells, strict=True)]
        return tf.strings.join(named, " ") if named[1:] else cells[0]

    @tf.autograph.experimental.do_not_convert
    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        known = self.fitted.wordpiece

        def ended(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ids = tables["wordpiece"].pieces(texts)[:, : known.max_length - 1]
            length = tf.cast(ids.row_lengths(), tf.int32) + 1
            shape = [tf.size(length), tf.maximum(1, tf.reduce_max(length))]
            return ids.to_tensor(known.sep_id, shape=shape), length

        found = dict(zip(("ids", "length"), ended(self._source(values)), strict=True))
        if TARGET in values:
            found |= zip(("targets", "steps"), ended(values[TARGET]), strict=True)
        return found

    def spelt(self, ids: tf.Tensor) -> tf.Tensor:
        """[B, T] -> [B] of text, without the special pieces."""
        special = [token.id for token in self.fitted.wordpiece.added()]
        parts = vocabulary.reverse_table(self.path(VOCABULARY)).lookup(tf.cast(ids, tf.int64))
        is_special = tf.reduce_any(tf.equal(ids[:, :, tf.newaxis], special), axis=2)
        is_unused = tf.strings.regex_full_match(parts, r"\[unused \d+\]")
        text = tf.strings.reduce_join(tf.where(is_special | is_unused, "", parts), axis=1)
        return tf.strings.strip(tf.strings.regex_replace(text, "▁", " "))

    def describe(self) -> list[str]:
        return [f"{column.name} (word pieces to write from)" for column in self.columns]

    def evaluation_batch_size(self, batch_size: int) -> int:
        return 16

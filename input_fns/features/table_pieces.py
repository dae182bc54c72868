"""A table's texts, as a pretrained encoder reads them: [CLS] first [SEP] all the others [SEP].

Features: `ids` and `segments` [B, T], and `length` [B].
"""

from collections.abc import Collection
from typing import TypeVar

import tensorflow as tf

from input_fns.clients.settings import Step
from input_fns.features.feature import Tables
from input_fns.features.tfidf import TableTexts
from input_fns.features.wordpiece import PieceFeature
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers.fitting import FittedPieces

_T = TypeVar("_T")


class TablePieces(TableTexts, PieceFeature, name="table_pieces"):
    def is_needed(self) -> bool:
        return bool(self.columns and self.settings.pretrained)

    def fit(self, training: Shards) -> FittedPieces:
        fitted = self.fit_pieces(())
        batches = (self._texts(batch, fitted) for batch in training.batches([self.key]))
        self.warn_of_long_texts(batches, fitted)
        return fitted

    def _texts(self, values: Tensors, fitted: FittedPieces) -> list[tf.Tensor]:
        columns = tf.unstack(values[self.key], len(self.columns), axis=1)
        return [tf.strings.join(group, " ") for group in _grouped(columns, fitted)]

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return self.encode_texts(self._texts(values, self.fitted), tables)

    def client(self, needed: Collection[str]) -> Step:
        return self.texts_in_client(_grouped([one.name for one in self.columns], self.fitted))

    def describe(self) -> list[str]:
        return [f"{column.name} (text as word pieces)" for column in self.columns]

    def evaluation_batch_size(self, batch_size: int) -> int:
        return self.batch_size_for_attention(batch_size)


def _grouped(columns: list[_T], fitted: FittedPieces) -> list[list[_T]]:
    """The columns of the first text, and of any second."""
    is_pair = len(columns) > 1 and (fitted.architecture or {}).get("segments", 2) > 1
    return [columns[:1], columns[1:]] if is_pair else [columns]

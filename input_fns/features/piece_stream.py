"""A stream in the pieces of a pretrained language model. Its features are those of `stream`.

In training a line ends with a newline, as in the user's file. An export adds nothing to a text.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from input_fns import fitted_files
from input_fns.clients.settings import Step
from input_fns.errors import DataError
from input_fns.features.feature import Tables
from input_fns.features.stream import Stream
from input_fns.pretrained.weights import WEIGHTS
from input_fns.sources.source import Rows
from input_fns.store import overlap
from input_fns.store.shards import SIZE, Shards, Tensors
from input_fns.tokenizers import bpe, fitting, vocabulary
from input_fns.tokenizers.fitting import FittedPieces
from input_fns.tokenizers.pieces import VOCABULARY, Tokenizer


class PieceStream(Stream, name="piece_stream"):
    grows, fits_first = False, True
    unknown_id = -1  # every text can be spelt in bytes
    fitted: FittedPieces  # type: ignore[assignment]

    def is_needed(self) -> bool:
        return bool(self.settings.pretrained)

    @property
    def end_id(self) -> int:  # type: ignore[override]
        return self.fitted.wordpiece.sep_id

    def fit(self, training: Shards | None) -> FittedPieces:  # type: ignore[override]
        fitted = fitting.from_checkpoint(str(self.settings.pretrained), self.directory)
        known, where = fitted.wordpiece, f"pretrained={self.settings.pretrained}"
        if known.kind != "BPE":
            raise DataError(f"{where}: its tokenizer is {known.kind}; choose one with GPT-2's")
        if self.settings.max_length > known.positions:
            raise DataError(f"{where}: reads at most {known.positions:,} pieces; lower max_length")
        return fitted

    @functools.cached_property
    def _eager_tokenizer(self) -> Tokenizer:
        return self.fitted.tokenizer(self.directory)

    def store(self, rows: Rows) -> Tensors:
        texts = tf.constant(self.request(rows)["text"], tf.string)
        return {"text": texts, SIZE: self.ids(texts, self._eager_tokenizer).row_lengths()}

    def storage_key(self) -> Any:
        files = fitted_files.checksums(self.directory).items()
        own = {name: sum_ for name, sum_ in files if not name.startswith((WEIGHTS, overlap.FILE))}
        return own, self.fitted.wordpiece

    def vocabularies(self) -> dict[str, int]:
        return {VOCABULARY: self.fitted.wordpiece.vocab_size}

    def tables(self) -> Tables:
        return {"tokens": self.fitted.tokenizer(self.directory)}

    def ids(self, texts: tf.Tensor, table: Tokenizer) -> tf.RaggedTensor:
        return table.pieces(texts + "\n")

    def served_ids(self, texts: tf.Tensor, table: Tokenizer) -> tf.RaggedTensor:
        return table.pieces(texts)

    def ids_in_client(self) -> Step:
        return self._eager_tokenizer.in_client()

    def with_context(self, ids: tf.Tensor) -> tf.Tensor:
        """As in Transformers, the first piece is only context. An empty text gets one."""
        start = tf.fill([1 - tf.minimum(tf.size(ids), 1)], self.fitted.wordpiece.cls_id)
        return tf.concat([start, ids], axis=0)

    def prompt(self, ids: tf.Tensor) -> tf.Tensor:
        return ids

    def speller(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        table = vocabulary.reverse_table(self.path(VOCABULARY))
        return lambda _, ids: bpe.as_text(table.lookup(tf.cast(ids, tf.int64)))

    def describe(self) -> list[str]:
        return ["streams of word pieces"]

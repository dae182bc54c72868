"""Unlabelled passages, in which a model hides pieces and learns to fill them in.

The features are those of `wordpiece`, and `key` [B], a number that depends on the text alone.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Tables
from input_fns.features.wordpiece import WordPieces
from input_fns.sources.source import Rows
from input_fns.store.shards import Tensors
from input_fns.tokenizers.fitting import FittedPieces
from input_fns.tokenizers.pieces import BERT_PIECES

# Passages are cut before there is a vocabulary. Few languages need more pieces than this allows.
_BYTES_A_PIECE = 3


class MaskedText(WordPieces, name="masked_text"):
    example = np.array(["an example [MASK]"], object)

    def fit_pieces(self, texts: Iterable[tf.Tensor]) -> FittedPieces:
        fitted = super().fit_pieces(texts)
        known = fitted.wordpiece
        if fitted.pretrained and BERT_PIECES["mask"] not in (one.text for one in known.added()):
            raise fitted.pretrained.error(
                "cannot be pretrained further, since its tokenizer is not BERT's; choose a BERT or "
                "a DistilBERT"
            )
        return fitted

    def storage_key(self) -> Any:
        return self.settings.max_length

    def store(self, rows: Rows) -> Tensors:
        most = max(4, _BYTES_A_PIECE * (self.settings.max_length - 2))
        lines = self.request(rows)["text"]
        passages = [passage for line in lines for passage in _cut(line.encode(), most)]
        return {"text": tf.constant(passages, tf.string)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        key = tf.cast(tf.strings.to_hash_bucket_fast(values["text"], 1 << 30), tf.int32)
        return {**super().encode(values, tables), "key": key}


def _cut(line: bytes, most: int) -> Iterator[bytes]:
    """Passages of at most `most` bytes. Each ends with a word if it can, else with a character."""
    start = rb"\S.{0,%d}" % (most - 1)
    for passage in re.finditer(rb"(?s)%b(?!\S)|%b(?![\x80-\xbf])" % (start, start), line):
        yield passage[0].rstrip()

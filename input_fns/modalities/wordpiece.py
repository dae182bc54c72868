"""A text, or a pair, as BERT reads it: [CLS] text [SEP] pair [SEP].

Features: `ids` and `segments` [B, T], and `length` [B].
"""

import logging
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.errors import DataError
from input_fns.modalities.text import TextModality
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import wordpiece

_log = logging.getLogger(__name__)


class WordPieceModality(TextModality):
    def fit(self, training: Shards) -> dict[str, Any]:
        names = [one.name for one in self.inputs()]
        texts = (batch[name] for batch in training.batches(names) for name in names)
        fitted = wordpiece.fit(self.schema, texts)
        if fitted.get("architecture", {}).get("segments", 2) < len(names):
            raise DataError(f"pretrained={self.encoding.pretrained}: reads no pairs; pick another")
        self._warn_of_long_texts(training, fitted)
        return fitted

    def _warn_of_long_texts(self, training: Shards, fitted: dict[str, Any]) -> None:
        tokenizer = wordpiece.Tokenizer({**self.schema, "fitted": fitted})
        names = [one.name for one in self.inputs()]
        room, overlong = tokenizer.max_length - len(names) - 1, 0
        for batch in training.batches(names):
            may_be_long = sum(map(tf.strings.length, batch.values())) > room
            pieces = sum(tokenizer.pieces(one[may_be_long]).row_lengths() for one in batch.values())
            overlong += int(tf.math.count_nonzero(pieces > room))
        if overlong:
            positions = fitted["wordpiece"]["positions"]
            can_grow = "architecture" not in fitted or tokenizer.max_length < positions
            _log.warning(
                "%s training examples are longer than %d pieces, and the model reads only their "
                "start%s",
                f"{overlong:,}",
                tokenizer.max_length,
                "; raise the hparam max_length to read more" if can_grow else "",
            )

    def tables(self) -> Mapping[str, Any]:
        return {"wordpiece": wordpiece.Tokenizer(self.schema)}

    @tf.autograph.experimental.do_not_convert  # converting is needless, and takes a second
    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        tokenizer: wordpiece.Tokenizer = tables["wordpiece"]
        texts = [tokenizer.pieces(values[one.name]) for one in self.inputs()]
        lengths = [tf.cast(text.row_lengths(), tf.int32) for text in texts]
        lengths = _shortened(lengths, tokenizer.max_length - len(texts) - 1)
        length = 1 + sum(kept + 1 for kept in lengths)
        steps = tf.range(tf.maximum(1, tf.reduce_max(length)))[tf.newaxis]
        ids = tf.where(tf.equal(steps, 0), tokenizer.cls_id, tokenizer.pad_id)
        start = tf.ones_like(length)[:, tf.newaxis]
        for text, kept in zip(texts, lengths, strict=True):
            place, end = steps - start, kept[:, tf.newaxis]
            inside = (place >= 0) & (place < end)
            index = tf.cast(text.row_starts(), tf.int32)[:, tf.newaxis] + place
            found = tf.gather(tf.pad(text.values, [[1, 0]]), tf.where(inside, index + 1, 0))
            ids = tf.where(inside, found, tf.where(tf.equal(place, end), tokenizer.sep_id, ids))
            start += end + 1
        is_second = (steps >= lengths[0][:, tf.newaxis] + 2) & (steps < start)
        return {"ids": ids, "segments": tf.cast(is_second, tf.int32), "length": length}

    def with_static_shapes(self, features: Tensors, batch_size: int) -> Tensors:
        """Pads to `max_length`, for XLA. A model that knows T keeps every shape static."""
        steps = self.schema["fitted"]["wordpiece"]["max_length"]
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
    share = room // 2 + tf.cast(first > second, tf.int32) * (room % 2)
    first = tf.minimum(first, tf.maximum(share, room - second))
    return [first, tf.minimum(second, room - first)]

"""One tag for each token. Labels: int32 [B, T], the states of a `TagSet`."""

import functools

import tensorflow as tf

from input_fns.features.token_columns import packed
from input_fns.sources.source import Rows
from input_fns.sources.tagged.tag_set import TagSet
from input_fns.store.shards import Tensors
from input_fns.targets.target import Target

TAGS = "tags"  # as the user wrote them, for the report
_STATES = "states"


class Tags(Target, name="tags"):
    kind, is_per_example = "tags", False

    @functools.cached_property
    def _tag_set(self) -> TagSet:
        return TagSet(self.layout)

    def store(self, rows: Rows) -> Tensors:
        sentences = rows.labels or []
        states = [self._tag_set.states(tags).astype("<i4").tobytes() for tags in sentences]
        stored = {TAGS: [packed(tags) for tags in sentences], _STATES: states}
        return {name: tf.constant(values, tf.string) for name, values in stored.items()}

    def encode(self, stored: Tensors) -> tf.Tensor:
        longest = tf.maximum(4, tf.reduce_max(tf.strings.length(stored[_STATES])))
        states = tf.io.decode_raw(stored[_STATES], tf.int32, fixed_length=longest)
        return tf.ensure_shape(states, [None, None])

"""A head and a relation for each word, and perhaps a tag.

Labels: int32 [B, T] of `heads`, `relations`, `universal` and `tags`, with -1 for one that training
did not have. `universal` is the relation without its subtype, as `obl` is of `obl:tmod`.
"""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Rows
from input_fns.sources.tagged.trees import universal
from input_fns.store.shards import Shards, Tensors
from input_fns.targets.target import Target

_TREE = "tree"
_PARTS = ("heads", "relations", "universal", "tags")


@dataclasses.dataclass(frozen=True)
class Attachments:
    """The relations that the training part has from the root, and between words."""

    of_root: tuple[int, ...] = ()
    of_words: tuple[int, ...] = ()


class Trees(Target, name="tree"):
    kind, is_per_example = "tree", False
    fitted: Attachments

    @functools.cached_property
    def universals(self) -> list[str]:
        return list(dict.fromkeys(map(universal, self.labels)))

    @property
    def tags(self) -> tuple[str, ...]:
        return self.layout.tagging.types if self.layout.tagging else ()

    def store(self, rows: Rows) -> Tensors:
        universals, tags = ({n: i for i, n in enumerate(x)} for x in (self.universals, self.tags))

        def encoded(tree: dict[str, list]) -> bytes:
            words = zip(tree["heads"], tree["relations"], tree["tags"], strict=True)
            ids = [
                (
                    head,
                    self.ids.get(kind, -1),
                    universals.get(universal(kind), -1),
                    tags.get(tag, -1),
                )
                for head, kind, tag in words
            ]
            return np.array(ids, "<i4").tobytes()

        return {_TREE: tf.constant(list(map(encoded, rows.labels or [])), tf.string)}

    def fit(self, training: Shards) -> Attachments:
        found: set[tuple[bool, int]] = set()
        for batch in training.batches([_TREE]):
            words = np.frombuffer(b"".join(batch[_TREE].numpy()), "<i4").reshape(-1, len(_PARTS))
            found.update(zip((words[:, 0] == 0).tolist(), words[:, 1].tolist(), strict=True))
        sides = (sorted(kind for at, kind in found if at == is_root) for is_root in (True, False))
        return Attachments(*map(tuple, sides))

    def encode(self, stored: Tensors) -> Tensors:
        longest = tf.maximum(4 * len(_PARTS), tf.reduce_max(tf.strings.length(stored[_TREE])))
        ids = tf.io.decode_raw(stored[_TREE], tf.int32, fixed_length=longest)
        ids = tf.reshape(ids, [-1, longest // (4 * len(_PARTS)), len(_PARTS)])
        return dict(zip(_PARTS, tf.unstack(ids, axis=2), strict=True))

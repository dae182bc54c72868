"""The ids of a graph's nodes, and those of their neighbours. All the rows together are one graph.

Features: `edges`, int64 [E, 2] of rows, each way round and with a loop on every node, and `keys`
[N]. A batch to learn from or to score has the whole graph, and its own `rows` [B] in that.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Arrays, TableFeature, Tables
from input_fns.sources import graph
from input_fns.store.shards import Tensors

ROWS = "rows"


class Graph(TableFeature, name="graph"):
    kind, key = graph.KIND, "nodes"
    example = np.array(["a"], object)

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        """A neighbour that is no node of the batch is left out."""
        keys, lists = self._keys(values), tf.strings.split(values[self.key][:, 1])
        count = tf.size(keys, tf.int64)
        others = _rows(_hashed(lists.values), keys)
        pairs = tf.boolean_mask(tf.stack([lists.value_rowids(), others], axis=1), others >= 0)
        forth, back = pairs[:, 0] * count + pairs[:, 1], pairs[:, 1] * count + pairs[:, 0]
        loops = tf.range(count) * (count + 1)
        cells = tf.sort(tf.unique(tf.concat([forth, back, loops], axis=0))[0])
        return {"edges": tf.stack([cells // count, cells % count], axis=1), "keys": keys}

    def rows_of(self, batch: Tensors, whole: Tensors) -> tf.Tensor:
        """Where stored examples are in their encoded graph."""
        return _rows(self._keys(batch), whole["keys"])

    def _keys(self, values: Tensors) -> tf.Tensor:
        ids = tf.strings.strip(values[self.key][:, 0])
        return _hashed(tf.strings.regex_replace(ids, graph.BLANKS, "_"))

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, str]:
        return {self.columns[0].name: stored[self.key][0].decode()}

    def cells(self, stored: Tensors) -> Arrays:
        return {}

    def describe(self) -> list[str]:
        return ["a graph's edges"]


def _hashed(ids: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(ids, 1 << 62)


def _rows(wanted: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """The first place of each among the keys, or -1."""
    count = tf.size(keys, tf.int64)
    distinct, which = tf.unique(tf.concat([keys, wanted], axis=0), tf.int64)
    firsts = tf.math.unsorted_segment_min(tf.range(count), which[:count], tf.size(distinct))
    found = tf.gather(firsts, which[count:])
    return tf.where(found < count, found, tf.constant(-1, tf.int64))

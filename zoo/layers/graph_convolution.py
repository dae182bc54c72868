"""The two halves of a graph's first convolution, Â X W."""

import tensorflow as tf

from input_fns.features.category import Categories
from input_fns.features.feature import TableFeature
from input_fns.features.graph import Graph
from input_fns.features.tfidf import TERMS, TFIDF, WeightedTerms
from input_fns.schema import Schema
from input_fns.store.shards import Tensors
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.variables import glorot, variable


def normalised_adjacency(edges: tf.Tensor, nodes: tf.Tensor) -> tf.SparseTensor:
    """Â = D^-1/2 A D^-1/2, from edges [E, 2] that go both ways and include the loops."""
    degrees = tf.math.unsorted_segment_sum(
        tf.ones_like(edges[:, 0], tf.float32), edges[:, 0], nodes
    )
    scale = tf.math.rsqrt(degrees)
    weights = tf.gather(scale, edges[:, 0]) * tf.gather(scale, edges[:, 1])
    return tf.SparseTensor(edges, weights, [nodes, nodes])


def embed_nodes(
    features: Tensors, schema: Schema, units: int, dropout_rate: float, training: bool
) -> tf.Tensor:
    """X W, [N, units]. X is all the columns side by side, and its sparse parts stay sparse."""

    def sparse_product(ids: tf.Tensor, values: tf.Tensor, size: int, name: str) -> tf.Tensor:
        """Of [N, ...]; zeros among the values cost nothing."""
        places = tf.where(values > 0)
        cells = tf.stack([places[:, 0], tf.gather_nd(ids, places)], axis=1)
        values = dropout(tf.gather_nd(values, places), dropout_rate, training, name)
        x = tf.SparseTensor(cells, values, [tf.shape(ids, tf.int64)[0], size])
        return tf.sparse.sparse_dense_matmul(x, variable(f"{name}/kernel", [size, units], glorot))

    parts = []
    for one in schema.features:
        if isinstance(one, WeightedTerms):
            ids, values = features[one.prefix + TERMS], features[one.prefix + TFIDF]
            parts.append(sparse_product(ids, values, one.fitted.vocab_size, one.name))
        elif isinstance(one, Categories):
            ids = features[one.key]
            ones = tf.ones_like(ids, tf.float32)
            parts.append(sparse_product(ids, ones, one.fitted.vocab_size, one.name))
        elif isinstance(one, TableFeature) and not isinstance(one, Graph):
            x = dropout(features[one.key], dropout_rate, training, one.name)
            parts.append(dense(x, units, one.name))
    return sum(parts[1:], parts[0])

"""A table's encoded numbers, as the inputs of a dense layer."""

import math

import tensorflow as tf

from input_fns import number_bins
from input_fns.schema import Schema
from zoo.kernels import library
from zoo.kernels.bins import Binned

_WORTHWHILE_BINS = 16  # for each number, on average; with fewer, a plain product is faster


def for_dense_layer(encoded: tf.Tensor, schema: Schema) -> tf.Tensor | Binned:
    fitted = schema["fitted"].get("number_bins", [])
    sizes = [len(column["means"]) for column in fitted]
    sizes += [1 for column in fitted if column["has_missing"]]
    if not library.suit(encoded) or sum(sizes) <= _WORTHWHILE_BINS * len(sizes):
        return encoded
    extremes = tf.constant([[-math.inf] * len(fitted), [math.inf] * len(fitted)])
    empty, full = tf.unstack(number_bins.encode(extremes, fitted))
    return Binned(encoded, empty, full, sizes)

"""A table's encoded columns, as the inputs of a dense layer."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import tensorflow as tf

from input_fns.features.number import Bins, piecewise_linear
from zoo.kernels import fused, library
from zoo.kernels.product import matmul
from zoo.layers.dense import dense_weights
from zoo.layers.variables import glorot

_WORTHWHILE_BINS = 16  # for each number, on average; with fewer, a plain product is faster


@dataclasses.dataclass(frozen=True, eq=False)
class Columns:
    """The parts are never joined, so a gradient is found only for those that need one."""

    parts: Sequence[tf.Tensor]  # each [B, width]
    number_bins: Sequence[Bins] = ()  # of the first part, if that is piecewise-linear numbers

    def dense(self, units: int, name: str, *, bias: bool) -> tf.Tensor:
        widths, dtype = [part.shape[-1] for part in self.parts], self.parts[0].dtype
        kernel, offset = dense_weights(sum(widths), units, dtype, name, bias, glorot)
        kernels = tf.split(kernel, widths) if len(widths) > 1 else [kernel]
        first, *others = zip(self.parts, kernels, [*[None] * len(widths[1:]), offset], strict=True)
        return functools.reduce(tf.add, [self._first(*first), *(matmul(*one) for one in others)])

    def _first(self, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
        fitted = self.number_bins
        sizes = [len(column.means) for column in fitted]
        sizes += [1 for column in fitted if column.has_missing]
        if not library.suit(x) or sum(sizes) <= _WORTHWHILE_BINS * len(sizes):
            return matmul(x, kernel, bias)
        extremes = tf.constant([[-math.inf] * len(fitted), [math.inf] * len(fitted)])
        empty, full = tf.unstack(piecewise_linear(extremes, fitted))
        y = fused.bins_product(x, empty, full, sizes, kernel)
        return y if bias is None else tf.nn.bias_add(y, bias)

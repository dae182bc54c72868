"""The product of piecewise-linear numbers and a kernel, with no work on bins that are all alike."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from zoo.kernels import library


@dataclasses.dataclass(frozen=True, eq=False)
class Binned:
    """Inputs of a dense layer, which get no gradient."""

    values: tf.Tensor  # [B, bins]
    empty: tf.Tensor  # [bins]: each one's value when its number is below it
    full: tf.Tensor  # and when it is above
    sizes: Sequence[int]  # the bins of each number

    def times(self, kernel: tf.Tensor) -> tf.Tensor:
        y = library.ops().zoo_bins_product(self.values, self.empty, self.full, self.sizes, kernel)
        return library.shaped(y, [self.values.shape[0], kernel.shape[1]])


@tf.RegisterGradient("ZooBinsProduct")
def _gradients(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    *bins, kernel = op.inputs
    d_kernel = library.ops().zoo_bins_product_gradient(*bins, upstream)
    return [*[None] * len(bins), library.shaped(d_kernel, kernel.shape)]

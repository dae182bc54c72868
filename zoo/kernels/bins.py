"""The product of piecewise-linear numbers and a kernel, with no work on bins that are all alike."""

from collections.abc import Sequence

import tensorflow as tf

from zoo.kernels import library


def product(
    values: tf.Tensor, empty: tf.Tensor, full: tf.Tensor, sizes: Sequence[int], kernel: tf.Tensor
) -> tf.Tensor:
    """`values` [B, bins] get no gradient. `sizes` counts the bins of each number.

    `empty` and `full` [bins] are each bin's value when its number is below it, and above it.
    """
    y = library.ops().zoo_bins_product(values, empty, full, sizes, kernel)
    return library.shaped(y, [values.shape[0], kernel.shape[1]])


@tf.RegisterGradient("ZooBinsProduct")
def _gradients(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    *bins, kernel = op.inputs
    d_kernel = library.ops().zoo_bins_product_gradient(*bins, upstream)
    return [*[None] * len(bins), library.shaped(d_kernel, kernel.shape)]

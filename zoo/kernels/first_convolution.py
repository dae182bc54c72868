"""A convolution of images, which get no gradient, and the max pooling after it."""

import tensorflow as tf

from zoo.kernels import library


def convolve_and_pool(
    images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, pool: int
) -> tf.Tensor:
    y = library.ops().zoo_first_convolution(images, kernel, bias, pool).pooled
    sides = (-(-side // pool) for side in images.shape[1:3])
    return library.shaped(y, [images.shape[0], *sides, kernel.shape[-1]])


@tf.RegisterGradient("ZooFirstConvolution")
def _gradients(op: tf.Operation, upstream: tf.Tensor, _: None) -> list[tf.Tensor | None]:
    images, kernel, bias, pool = op.inputs
    found = library.ops().zoo_first_convolution_gradient(
        images, kernel, pool, op.outputs[1], upstream
    )
    d_bias = tf.raw_ops.BiasAddGrad(out_backprop=upstream)
    return [None, library.shaped(found, kernel.shape), library.shaped(d_bias, bias.shape), None]

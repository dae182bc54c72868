"""Matrix products."""

import tensorflow as tf

from zoo.kernels import library


def matmul(
    left: tf.Tensor,
    right: tf.Tensor,
    bias: tf.Tensor | None = None,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> tf.Tensor:
    """`tf.matmul` plus a bias, of two matrices or two stacks, by the kernel where that suits."""
    if not library.suit(right):
        y = tf.matmul(left, right, transpose_a, transpose_b)
        return y if bias is None else tf.nn.bias_add(y, bias)
    switches = [transpose_a, transpose_b, library.is_coarse()]
    y = library.ops().zoo_product(left, right, [] if bias is None else bias, switches)
    rows, columns = left.shape[-1 if transpose_a else -2], right.shape[-2 if transpose_b else -1]
    return library.shaped(y, [*right.shape[:-2], rows, columns])


@tf.RegisterGradient("ZooProduct")
def _gradients(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    left, right, bias, switches = op.inputs
    of_left, of_right, _ = map(bool, tf.get_static_value(switches))
    upstream = library.shaped(tf.convert_to_tensor(upstream), op.outputs[0].shape)
    if of_left:
        d_left = matmul(right, upstream, transpose_a=of_right, transpose_b=True)
    else:
        d_left = matmul(upstream, right, transpose_b=not of_right)
    if of_right:
        d_right = matmul(upstream, left, transpose_a=True, transpose_b=of_left)
    else:
        d_right = matmul(left, upstream, transpose_a=not of_left)
    d_bias = [] if bias.shape == [0] else [tf.raw_ops.BiasAddGrad(out_backprop=upstream)]
    return library.gradients_of_first(op, d_left, d_right, *d_bias)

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
    return _product(left, right, bias, transpose_a, transpose_b, library.is_coarse())


def _product(
    left: tf.Tensor,
    right: tf.Tensor,
    bias: tf.Tensor | None,
    of_left: bool,
    of_right: bool,
    is_coarse: bool,
) -> tf.Tensor:
    """`of_left` and `of_right` transpose those."""
    switches = [of_left, of_right, is_coarse]
    y = library.ops().zoo_product(left, right, [] if bias is None else bias, switches)
    rows, columns = left.shape[-1 if of_left else -2], right.shape[-2 if of_right else -1]
    return library.shaped(y, [*right.shape[:-2], rows, columns])


@tf.RegisterGradient("ZooProduct")
def _gradients(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    """The graph of a loop's gradient does not know what was allowed, so this goes by the op."""
    left, right, bias, switches = op.inputs
    of_left, of_right, is_coarse = map(bool, tf.get_static_value(switches))
    upstream = library.shaped(tf.convert_to_tensor(upstream), op.outputs[0].shape)
    if of_left:
        d_left = _product(right, upstream, None, of_right, True, is_coarse)
    else:
        d_left = _product(upstream, right, None, False, not of_right, is_coarse)
    if left.op.type == "ZooGelu" and left.consumers() == [op]:
        left = _gelu_again(left, d_left)
    if of_right:
        d_right = _product(upstream, left, None, True, of_left, is_coarse)
    else:
        d_right = _product(left, upstream, None, not of_left, False, is_coarse)
    d_bias = [] if bias.shape == [0] else [library.ops().zoo_sum_all_rows(upstream)]
    return library.gradients_of_first(op, d_left, d_right, *d_bias)


def _gelu_again(y: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    """The gradient of a GELU gives its result once more, so that a step need not keep that.

    fused.py builds the same op. TensorFlow runs the two as one, if both are placed alike.
    """
    with tf.compat.v1.colocate_with(y.op, ignore_existing=True):
        return library.shaped(library.ops().zoo_gelu_gradient(upstream, *y.op.inputs).y, y.shape)

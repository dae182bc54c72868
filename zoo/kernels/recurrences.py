"""The loops of the LSTM and the GRU, over rows in the order of zoo/layers/time_steps.py."""

import tensorflow as tf

from zoo.kernels import library
from zoo.kernels.product import matmul


def lstm(
    projected: tf.Tensor, kernel: tf.Tensor, sizes: tf.Tensor, cell: tf.Tensor, output: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The outputs and the cells. No gradient flows through the cells or the first state."""
    found = library.ops().zoo_lstm(projected, kernel, sizes, cell, output)
    outputs, cells = (library.shaped(y, [None, kernel.shape[0]]) for y in found[:2])
    return outputs, cells


@tf.RegisterGradient("ZooLstm")
def _of_lstm(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    _, kernel, sizes, first_cell, _ = op.inputs
    _, cells, gates, earlier = op.outputs
    d_gates = library.ops().zoo_lstm_gradient(upstream, kernel, sizes, first_cell, cells, gates)
    return library.gradients_of_first(op, d_gates, _of_kernel(earlier, d_gates))


def gru(projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    outputs = library.ops().zoo_gru(projected, kernel, bias, sizes).outputs
    return library.shaped(outputs, [None, kernel.shape[0]])


@tf.RegisterGradient("ZooGru")
def _of_gru(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    _, kernel, _, sizes = op.inputs
    from_input, from_state = library.ops().zoo_gru_gradient(
        upstream, kernel, sizes, *op.outputs[1:]
    )
    d_bias = tf.raw_ops.BiasAddGrad(out_backprop=from_state)[2 * kernel.shape[0] :]
    return library.gradients_of_first(op, from_input, _of_kernel(op.outputs[3], from_state), d_bias)


def _of_kernel(states: tf.Tensor, d_products: tf.Tensor) -> tf.Tensor:
    matrices = (library.shaped(x, [None, None]) for x in (states, d_products))
    return matmul(*matrices, transpose_a=True)

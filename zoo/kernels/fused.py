"""The layers' fused ops, each with its static shapes and its gradient."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.kernels.library import gradients_of_first, is_coarse, ops, shaped
from zoo.kernels.product import matmul


def dropout(x: tf.Tensor, seed: tf.Tensor, rate: float) -> tf.Tensor:
    return shaped(ops().zoo_dropout(x, *_mask_inputs(seed, rate)), x.shape)


def dropout_threshold(rate: float) -> int:
    """A value is kept if its 16-bit draw reaches this, by the kernels and stock ops alike."""
    return int(rate * 2**16) - 2**15


def _mask_inputs(seed: tf.Tensor | None, rate: float) -> list[tf.Tensor | float]:
    if seed is None:  # nothing is dropped
        seed, rate = tf.zeros([2], tf.int64), 0.0
    key, counter = tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed)
    return [key, counter, dropout_threshold(rate), 1 / (1 - rate)]


@tf.RegisterGradient("ZooDropout")
def _of_dropout(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return gradients_of_first(op, ops().zoo_dropout(upstream, *op.inputs[1:]))


def gelu(x: tf.Tensor) -> tf.Tensor:
    return shaped(ops().zoo_gelu(x), x.shape)


@tf.RegisterGradient("ZooGelu")
def _of_gelu(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    """`product._gelu_again` must build the very same op."""
    return gradients_of_first(op, ops().zoo_gelu_gradient(upstream, *op.inputs).d_x)


def layer_norm(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: float) -> tf.Tensor:
    return shaped(ops().zoo_layer_norm(x, scale, offset, epsilon).y, x.shape)


@tf.RegisterGradient("ZooLayerNorm")
def _of_layer_norm(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    found = ops().zoo_layer_norm_gradient(upstream, *op.inputs[:2], op.outputs[1])
    return gradients_of_first(op, *found)


def attend(
    query: tf.Tensor,
    key: tf.Tensor,
    value: tf.Tensor,
    *,
    rows: tuple[tf.Tensor, tf.Tensor],
    padded: tuple[tf.Tensor | int, tf.Tensor | int],
    heads: int,
    factor: float,
    dropout_seed: tf.Tensor | None,
    dropout_rate: float,
    causal: bool = False,
) -> tf.Tensor:
    """softmax(factor * query key') value, for each head's columns, within each packed sequence.

    `rows` counts each sequence's queries, and its keys. Dropout draws its mask for the attention
    weights with their padding: [sequences, heads, *padded].
    """
    mask = [tf.stack(padded), *_mask_inputs(dropout_seed, dropout_rate)]
    settings = (heads, factor, is_coarse(), causal)
    mixed = ops().zoo_attention(query, key, value, *rows, *settings, *mask)
    return shaped(mixed, [query.shape[0], value.shape[1]])


@tf.RegisterGradient("ZooAttention")
def _of_attention(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return gradients_of_first(op, *ops().zoo_attention_gradient(*op.inputs, upstream))


def convolve_and_pool(
    images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, pool: int
) -> tf.Tensor:
    """A convolution of images, which get no gradient, and the max pooling after it."""
    y = ops().zoo_first_convolution(images, kernel, bias, pool).pooled
    sides = (-(-side // pool) for side in images.shape[1:3])
    return shaped(y, [images.shape[0], *sides, kernel.shape[-1]])


@tf.RegisterGradient("ZooFirstConvolution")
def _of_convolution(op: tf.Operation, upstream: tf.Tensor, _: None) -> list[tf.Tensor | None]:
    images, kernel, bias, pool = op.inputs
    found = ops().zoo_first_convolution_gradient(images, kernel, pool, op.outputs[1], upstream)
    d_bias = ops().zoo_sum_all_rows(upstream)
    return [None, shaped(found, kernel.shape), shaped(d_bias, bias.shape), None]


def convolve_lines(lines: tf.Tensor, kernels: tf.Tensor, maps: Sequence[np.ndarray]) -> tf.Tensor:
    """[N, P, W, C] -> [N, P, W, F]: each of the P lines, by its own kernel of [P, taps, C, F].

    The three `maps` transform a line [Q, W] and a kernel [Q, taps], and go back [W, Q].
    """
    y = ops().zoo_line_convolution(lines, kernels, *maps)
    return shaped(y, [*lines.shape[:3], kernels.shape[3]])


@tf.RegisterGradient("ZooLineConvolution")
def _of_lines(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return gradients_of_first(op, *ops().zoo_line_convolution_gradient(*op.inputs, upstream))


def bins_product(
    values: tf.Tensor, empty: tf.Tensor, full: tf.Tensor, sizes: Sequence[int], kernel: tf.Tensor
) -> tf.Tensor:
    """Piecewise-linear numbers times a kernel, with no work on bins that are all alike.

    `values` [B, bins] get no gradient, and `sizes` counts the bins of each number. `empty` and
    `full` [bins] are each bin's value when its number is below it, and above it.
    """
    y = ops().zoo_bins_product(values, empty, full, sizes, kernel)
    return shaped(y, [values.shape[0], kernel.shape[1]])


@tf.RegisterGradient("ZooBinsProduct")
def _of_bins(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    *bins, kernel = op.inputs
    d_kernel = ops().zoo_bins_product_gradient(*bins, upstream)
    return [*[None] * len(bins), shaped(d_kernel, kernel.shape)]


def crf_log_likelihood(
    scores: tf.Tensor, transitions: tf.Tensor, states: tf.Tensor, length: tf.Tensor
) -> tf.Tensor:
    whole_numbers = (tf.cast(x, tf.int32) for x in (states, length))
    found = ops().zoo_crf(scores, transitions, *whole_numbers)
    return shaped(found.log_likelihood, scores.shape[:1])


@tf.RegisterGradient("ZooCrf")
def _of_crf(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    found = ops().zoo_crf_gradient(*op.inputs, *op.outputs[1:], upstream)
    return gradients_of_first(op, *found)


def lstm(
    projected: tf.Tensor, kernel: tf.Tensor, sizes: tf.Tensor, cell: tf.Tensor, output: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The outputs and the cells, over rows in the order of zoo/layers/time_steps.py.

    No gradient flows through the cells or the first state.
    """
    found = ops().zoo_lstm(projected, kernel, sizes, cell, output, is_coarse())
    outputs, cells = (shaped(y, [None, kernel.shape[0]]) for y in found[:2])
    return outputs, cells


@tf.RegisterGradient("ZooLstm")
def _of_lstm(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    _, kernel, sizes, first_cell, _, coarse = op.inputs
    _, cells, gates, earlier = op.outputs
    d_gates = ops().zoo_lstm_gradient(upstream, kernel, sizes, first_cell, cells, gates, coarse)
    return gradients_of_first(op, d_gates, _of_kernel(earlier, d_gates))


def gru(projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    outputs = ops().zoo_gru(projected, kernel, bias, sizes, is_coarse()).outputs
    return shaped(outputs, [None, kernel.shape[0]])


@tf.RegisterGradient("ZooGru")
def _of_gru(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    _, kernel, _, sizes, coarse = op.inputs
    from_input, from_state = ops().zoo_gru_gradient(
        upstream, kernel, sizes, *op.outputs[1:], coarse
    )
    d_bias = ops().zoo_sum_all_rows(from_state)[2 * kernel.shape[0] :]
    return gradients_of_first(op, from_input, _of_kernel(op.outputs[3], from_state), d_bias)


def _of_kernel(states: tf.Tensor, d_products: tf.Tensor) -> tf.Tensor:
    matrices = (shaped(x, [None, None]) for x in (states, d_products))
    return matmul(*matrices, transpose_a=True)

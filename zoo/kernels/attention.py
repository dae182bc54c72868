"""Attention within each sequence of packed tokens."""

import tensorflow as tf

from zoo.kernels import library
from zoo.kernels.dropout import Mask, mask_inputs

_SHARED_INPUTS = 7  # with the gradient's op


def attend(
    query: tf.Tensor,
    key: tf.Tensor,
    value: tf.Tensor,
    *,
    rows: tuple[tf.Tensor, tf.Tensor],
    padded: tuple[tf.Tensor | int, tf.Tensor | int],
    heads: int,
    factor: float,
    mask: Mask | None,
    causal: bool = False,
) -> tf.Tensor:
    """softmax(factor * query key') value, for each head's share of the columns.

    `rows` counts each sequence's queries, and its keys. The mask is that of the shares with their
    padding: [sequences, heads, *padded].
    """
    found = library.ops().zoo_attention(
        query, key, value, *rows, heads, factor, causal, tf.stack(padded), *mask_inputs(mask)
    )
    return library.shaped(found.mixed, [query.shape[0], value.shape[1]])


@tf.RegisterGradient("ZooAttention")
def _gradients(op: tf.Operation, upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    shared = op.inputs[:_SHARED_INPUTS]
    found = library.ops().zoo_attention_gradient(*shared, upstream, *op.outputs[1:])
    return library.gradients_of_first(op, *found)

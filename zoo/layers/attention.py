"""Multi-head self-attention (Vaswani et al., 2017).

B: sequences    T: steps, with padding    N: packed tokens
H: hidden size  A: heads                  D: H / A
"""

import tensorflow as tf

from zoo.layers.dropout import dropout
from zoo.layers.packing import Packing
from zoo.layers.variables import constant, normal, variable

SMALL = normal(0.02)  # how BERT and GPT-2 start every kernel and table

_NEVER = -1e9


def self_attention(
    x: tf.Tensor, packing: Packing, heads: int, rate: float, training: bool, *, causal: bool = False
) -> tf.Tensor:
    """[N, H] -> [N, H]: the heads' results, side by side."""
    hidden = x.shape[-1]
    size = hidden // heads
    kernel, bias = _weights(x)
    projected = packing.unpack(tf.nn.bias_add(tf.matmul(x, kernel), bias))
    projected = tf.reshape(projected, [packing.batch, packing.steps, 3, heads, size])
    query, key, value = tf.unstack(tf.transpose(projected, [2, 0, 3, 1, 4]))  # each [B, A, T, D]
    scores = tf.matmul(query * size**-0.5, key, transpose_b=True)  # [B, A, T, T]
    if causal:  # this hides the padding too, which comes last
        steps = tf.range(packing.steps)
        visible = steps[:, tf.newaxis] >= steps
    else:
        visible = None if packing.present is None else packing.present[:, tf.newaxis, tf.newaxis]
    mixed = tf.matmul(_shares(scores, visible, rate, training), value)
    mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [packing.batch, packing.steps, hidden])
    return packing.pack(mixed)


def attention_of_first(
    x: tf.Tensor, packing: Packing, heads: int, rate: float, training: bool
) -> tf.Tensor:
    """[B, T, H] -> [B, H]: what `self_attention` gives the first token of each sequence.

    With one query, it is far cheaper to move the query back through the keys' kernel, and to mix
    the tokens before the values' kernel, than to project every token.
    """
    hidden = x.shape[-1]
    size = hidden // heads
    kernel, bias = _weights(x)
    to_query, to_key, to_value = tf.split(kernel, 3, axis=1)
    query_bias, _, value_bias = tf.split(bias, 3)  # the keys' bias shifts all scores alike
    query = tf.nn.bias_add(tf.matmul(x[:, 0], to_query), query_bias) * size**-0.5
    by_head = [-1, heads, size]
    sought = tf.einsum("bad,had->bah", tf.reshape(query, by_head), tf.reshape(to_key, by_head))
    visible = None if packing.present is None else packing.present[:, tf.newaxis]
    shares = _shares(tf.matmul(sought, x, transpose_b=True), visible, rate, training)  # [B, A, T]
    mixed = tf.einsum("bah,had->bad", tf.matmul(shares, x), tf.reshape(to_value, by_head))
    mixed += tf.reduce_sum(shares, axis=2, keepdims=True) * tf.reshape(value_bias, by_head)
    return tf.reshape(mixed, [-1, hidden])


def _weights(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The columns are those of the query, the key and the value."""
    hidden = x.shape[-1]
    with tf.compat.v1.variable_scope("qkv"):
        kernel = variable("kernel", [hidden, 3 * hidden], SMALL)
        bias = variable("bias", [3 * hidden], constant(0.0))
    return tf.cast(kernel, x.dtype), tf.cast(bias, x.dtype)


def _shares(scores: tf.Tensor, visible: tf.Tensor | None, rate: float, training: bool) -> tf.Tensor:
    exact = tf.cast(scores, tf.float32)
    if visible is not None:
        exact += tf.where(visible, 0.0, _NEVER)
    return dropout(tf.cast(tf.nn.softmax(exact), scores.dtype), rate, training, "shares")

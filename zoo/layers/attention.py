"""Multi-head self-attention (Vaswani et al., 2017).

B: sequences    T: steps, with padding    N: packed tokens
H: hidden size  A: heads                  D: H / A
"""

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.kernels.product import matmul
from zoo.layers.dense import adapter_weights
from zoo.layers.dropout import dropout, dropout_seed
from zoo.layers.packing import Packing
from zoo.layers.variables import constant, normal, variable

SMALL = normal(0.02)  # how BERT and GPT-2 start every kernel and table

_MASKED = -1e9
_DROPOUT = "shares"  # part of the random key, so another name would change what every seed gives


def self_attention(
    x: tf.Tensor,
    packing: Packing,
    heads: int,
    rate: float,
    training: bool,
    *,
    causal: bool = False,
    bias: tf.Tensor | None = None,
    lora_rank: int = 0,
) -> tf.Tensor:
    """[N, H] -> [N, H]: the heads' results, side by side. `bias` [A, T, T] adds to the logits."""
    hidden = x.shape[-1]
    size = hidden // heads
    if library.suit(x) and not packing.keeps_padding and bias is None:
        return fused.attend(
            *_projected(x, 3, lora_rank),
            rows=(packing.rows(),) * 2,
            padded=(packing.steps,) * 2,
            heads=heads,
            factor=size**-0.5,
            dropout_seed=dropout_seed(rate, training, _DROPOUT),
            dropout_rate=rate,
            causal=causal,
        )
    projected = packing.unpack(*_projected(x, 1, lora_rank))
    projected = tf.reshape(projected, [packing.batch, packing.steps, 3, heads, size])
    query, key, value = tf.unstack(tf.transpose(projected, [2, 0, 3, 1, 4]))  # each [B, A, T, D]
    logits = tf.matmul(query * size**-0.5, key, transpose_b=True)  # [B, A, T, T]
    if bias is not None:
        logits += tf.cast(bias, logits.dtype)
    if causal:  # this hides the padding too, which comes last
        steps = tf.range(packing.steps)
        visible = steps[:, tf.newaxis] >= steps
    else:
        visible = None if packing.present is None else packing.present[:, tf.newaxis, tf.newaxis]
    mixed = tf.matmul(_probabilities(logits, visible, rate, training), value)
    mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [packing.batch, packing.steps, hidden])
    return packing.pack(mixed)


def attention_after(x: tf.Tensor, past: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Causal attention of a sequence's next tokens [n, H], and its keys and values [2, A, T, D].

    `past` has those of the tokens before.
    """
    _, heads, _, size = past.shape
    projected = tf.transpose(tf.reshape(*_projected(x, 1), [-1, 3, heads, size]), [1, 2, 0, 3])
    present = tf.concat([past, projected[1:]], axis=2)
    logits = tf.matmul(projected[0] * size**-0.5, present[0], transpose_b=True)  # [A, n, T]
    steps = tf.range(tf.shape(present)[2])
    visible = steps[tf.shape(past)[2] :, tf.newaxis] >= steps
    mixed = tf.matmul(_probabilities(logits, visible, 0.0, False), present[1])
    return tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, heads * size]), present


def attention_of_first(
    first: tf.Tensor,
    x: tf.Tensor,
    packing: Packing,
    heads: int,
    rate: float,
    training: bool,
    lora_rank: int = 0,
) -> tf.Tensor:
    """[B, H]: what `self_attention` of x [N, H] gives the first token of each sequence, [B, H].

    With one query, it is far cheaper to move the query back through the keys' kernel, and to mix
    the tokens before the values' kernel, than to project every token.
    """
    hidden = x.shape[-1]
    size = hidden // heads
    kernel, bias = _qkv_weights(x)
    if lora_rank:
        kernel = kernel + matmul(*adapter_weights(x, 3 * hidden, lora_rank, "qkv"))
    to_query, to_key, to_value = tf.split(kernel, 3, axis=1)
    query_bias, _, value_bias = tf.split(bias, 3)  # the keys' bias shifts all logits alike
    query = matmul(first, to_query, query_bias) * size**-0.5
    queries = matmul(_by_head(query, heads), _by_head(to_key, heads), transpose_b=True)  # [A, B, H]
    # After dropout the attention weights no longer add up to 1. A column of ones finds their sum,
    # which multiplies the bias.
    values = tf.pad(x, [[0, 0], [0, 1]], constant_values=1)
    to_value = tf.concat([to_value, value_bias[tf.newaxis]], axis=0)
    mixed = _mix(tf.transpose(queries, [1, 0, 2]), x, values, packing, rate, training)
    mixed = matmul(tf.transpose(mixed, [1, 0, 2]), _by_head(to_value, heads))  # [A, B, D]
    return tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, hidden])


def _by_head(x: tf.Tensor, heads: int) -> tf.Tensor:
    """[rows, H] -> [A, rows, D]"""
    return tf.transpose(tf.reshape(x, [-1, heads, x.shape[1] // heads]), [1, 0, 2])


def _mix(
    queries: tf.Tensor,
    keys: tf.Tensor,
    values: tf.Tensor,
    packing: Packing,
    rate: float,
    training: bool,
) -> tf.Tensor:
    """[B, A, width], from queries [B, A, H], keys [N, H] and values [N, width]."""
    _, heads, hidden = queries.shape
    if library.suit(keys) and not packing.keeps_padding:
        mixed = fused.attend(
            tf.reshape(queries, [-1, hidden]),
            keys,
            values,
            rows=(tf.fill([packing.batch], heads), packing.rows()),
            padded=(heads, packing.steps),
            heads=1,
            factor=1.0,
            dropout_seed=dropout_seed(rate, training, _DROPOUT),
            dropout_rate=rate,
        )
        return tf.reshape(mixed, [-1, heads, values.shape[1]])
    logits = tf.matmul(queries, packing.unpack(keys), transpose_b=True)  # [B, A, T]
    visible = None if packing.present is None else packing.present[:, tf.newaxis]
    return tf.matmul(_probabilities(logits, visible, rate, training), packing.unpack(values))


def _projected(x: tf.Tensor, parts: int, lora_rank: int = 0) -> list[tf.Tensor]:
    """The queries, keys and values, side by side in one part or apart in three."""

    def split(weights: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(weights, parts, axis=-1) if parts > 1 else [weights]

    found = [matmul(x, *one) for one in zip(*map(split, _qkv_weights(x)), strict=True)]
    if not lora_rank:
        return found
    down, up = adapter_weights(x, 3 * x.shape[-1], lora_rank, "qkv")
    low = matmul(x, down)
    return [y + matmul(low, part) for y, part in zip(found, split(up), strict=True)]


def _qkv_weights(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The columns are those of the query, the key and the value."""
    hidden = x.shape[-1]
    with tf.compat.v1.variable_scope("qkv"):
        kernel = variable("kernel", [hidden, 3 * hidden], SMALL)
        bias = variable("bias", [3 * hidden], constant(0.0))
    return tf.cast(kernel, x.dtype), tf.cast(bias, x.dtype)


def _probabilities(
    logits: tf.Tensor, visible: tf.Tensor | None, rate: float, training: bool
) -> tf.Tensor:
    exact = tf.cast(logits, tf.float32)
    if visible is not None:
        exact += tf.where(visible, 0.0, _MASKED)
    return dropout(tf.cast(tf.nn.softmax(exact), logits.dtype), rate, training, _DROPOUT)

"""Beam search for a whole batch. Each example has `width` consecutive rows of the state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

_NEVER = -1e9

# From the last ids [rows] and a state, to the next ids' log probabilities and the next state.
Step = Callable[[tf.Tensor, Any], tuple[tf.Tensor, Any]]


class Found(NamedTuple):
    ids: tf.Tensor  # [B, T], which is `end` from the text's end on
    log_probability: tf.Tensor  # [B]


def for_each_beam(tensors: Any, width: int) -> Any:
    return tf.nest.map_structure(lambda x: tf.repeat(x, width, axis=0), tensors)


def beam_search(
    step: Step, state: Any, limit: tf.Tensor, *, width: int, first: int, end: int
) -> Found:
    """Of the texts that it ends with, the one whose tokens are likeliest on average.

    `state` has a row for each example, and `limit` [B] is the most tokens that each may get.
    A text that has ended keeps its place in the beam, at no further cost.
    """
    batch, limit = tf.size(limit), limit[:, tf.newaxis]
    offsets = width * tf.range(batch)[:, tf.newaxis]

    def extend(ids: tf.Tensor, scores: tf.Tensor, is_open: tf.Tensor, state: Any) -> tuple:
        choices, state = step(tf.reshape(ids[:, :, -1], [-1]), state)
        size = tf.shape(choices)[1]
        choices = tf.reshape(choices, [batch, width, size])
        choices = tf.where(is_open[:, :, tf.newaxis], choices, tf.one_hot(end, size, 0.0, _NEVER))
        totals = tf.reshape(scores[:, :, tf.newaxis] + choices, [batch, width * size])
        scores, best = tf.math.top_k(totals, width)
        parents, chosen = best // size, best % size
        ids = tf.concat([tf.gather(ids, parents, batch_dims=1), chosen[:, :, tf.newaxis]], axis=2)
        is_open = tf.not_equal(chosen, end) & (tf.shape(ids)[2] <= limit) & (scores > _NEVER / 2)
        rows = tf.reshape(parents + offsets, [-1])
        after = (ids, scores, is_open, tf.nest.map_structure(lambda x: tf.gather(x, rows), state))
        return tf.nest.map_structure(tf.ensure_shape, after, shapes)

    start = (
        tf.fill([batch, width, 1], first),
        tf.tile(tf.one_hot([0], width, 0.0, _NEVER), [batch, 1]),  # or all beams would be alike
        tf.fill([batch, width], True),
        for_each_beam(state, width),
    )
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), start)
    ids, scores, *_ = tf.while_loop(
        lambda ids, scores, is_open, state: tf.reduce_any(is_open),
        extend,
        start,
        shapes,
        parallel_iterations=1,
    )
    ids = ids[:, :, 1:]
    lengths = 1 + tf.reduce_sum(tf.cast(tf.not_equal(ids, end), tf.float32), axis=2)
    best = tf.argmax(scores / lengths, 1, tf.int32)
    return Found(*(tf.gather(one, best, batch_dims=1) for one in (ids, scores)))

"""The best dependency tree with one root, by Chu, Liu and Edmonds' algorithm, a batch at a time.

Node 0 is the root. In each round, every group of nodes chooses its best arc from outside, and
groups whose arcs form a cycle become one. If that ends with several arcs from the root, it goes
on without such arcs until all the words are one group (Gabow and Tarjan, 1984).
"""

from typing import NamedTuple

import tensorflow as tf

FORBIDDEN = -1e9

_DOUBLINGS = 10  # enough to follow a path of 1,024 nodes to its end


class _Forest(NamedTuple):
    scores: tf.Tensor  # [B, dependent, head], less those of the arcs that its groups have chosen
    group: tf.Tensor  # [B, node]: the first node of its group
    # [B, node, entry]: its head, if its group is entered at that other node. This takes the place
    # of unwinding the cycles at the end.
    head_given: tf.Tensor
    heads: tf.Tensor  # [B, node], by the arcs that the groups have now
    avoids_root: tf.Tensor  # [B]
    is_done: tf.Tensor  # a scalar


def best_tree(scores: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """[B, T, T + 1], of each word's possible heads -> int32 [B, T]. It is 0 past the end."""
    scores = tf.pad(scores, [[0, 0], [1, 0], [0, 0]])
    count = tf.shape(scores)[1]
    nodes = tf.zeros_like(length)[:, tf.newaxis] + tf.range(count)  # [B, node]
    is_root, is_word = nodes < 1, (nodes > 0) & (nodes <= length[:, tf.newaxis])

    def of(values: tf.Tensor, which: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, which, batch_dims=1)

    def one_round(number: tf.Tensor, forest: _Forest) -> tuple[tf.Tensor, _Forest]:
        scores, group, head_given, _, avoids_root, _ = forest
        together = tf.equal(group[:, :, tf.newaxis], group[:, tf.newaxis])
        may_be_root = ~avoids_root | (_count(is_word & tf.equal(group, nodes)) < 2)
        may_head = is_word | (is_root & may_be_root[:, tf.newaxis])
        offers = tf.where(may_head[:, tf.newaxis] & ~together, scores, FORBIDDEN)
        best = tf.where(is_word, tf.reduce_max(offers, 2), 0.0)
        entry = tf.argmax(tf.where(together, best[:, tf.newaxis], 2 * FORBIDDEN), 2, tf.int32)
        source = of(tf.where(is_word, tf.argmax(offers, 2, tf.int32), 0), entry)
        inner = tf.gather(head_given, entry, batch_dims=2)
        heads = tf.where(tf.equal(entry, nodes), source, inner)

        # From any group, the arcs lead back to the root or into a cycle.
        end, first = of(group, source), group
        for _ in range(_DOUBLINGS):
            end, first = of(end, end), tf.minimum(first, of(first, end))
        is_reached = tf.equal(group[:, :, tf.newaxis], end[:, tf.newaxis])
        in_cycle = is_word & tf.reduce_any(is_reached, 2)
        has_cycle = _count(in_cycle) > 0
        has_roots = ~has_cycle & (_count(is_word & tf.equal(heads, 0)) > 1)
        after = _Forest(
            scores=scores - of(best, entry)[:, :, tf.newaxis],
            group=tf.where(in_cycle, first, group),
            head_given=tf.where(together, head_given, heads[:, :, tf.newaxis]),
            heads=heads,
            avoids_root=avoids_root | has_roots,
            is_done=~tf.reduce_any(has_cycle | has_roots),
        )
        return number + 1, _Forest(*map(tf.ensure_shape, after, shapes))

    shapes = _Forest(*(tf.TensorShape([None] * rank) for rank in (3, 2, 3, 2, 1, 0)))
    start = _Forest(scores, nodes, tf.zeros_like(scores, tf.int32), nodes, length < 0, count < 0)
    _, forest = tf.while_loop(
        lambda number, forest: ~forest.is_done & (number <= count),  # or NaN could make it endless
        one_round,
        (0, start),
        (tf.TensorShape([]), shapes),
        parallel_iterations=1,
    )
    return forest.heads[:, 1:]


def _count(holds: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(holds, tf.int32), axis=1)

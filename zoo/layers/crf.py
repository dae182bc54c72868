"""A linear-chain conditional random field (Lafferty et al., 2001).

B sentences, T steps (at least 1), K states. A path scores the sum of its `scores` [B, T, K] and of
its `transitions` [K, K], from the row's state to the column's. Steps past `length` do not count.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.layers import portability

FORBIDDEN = -1e9  # as a score or a transition

# Sums run over probabilities that are rescaled at each step (Rabiner, 1989), so a step is one
# matrix product. In float64 this floor keeps every sum above 0 and changes none measurably.
_LOWEST_SCORE = -200.0
_LOWEST_IN_FLOAT32 = -40.0  # since LiteRT has no float64


class _Lattice(NamedTuple):
    """Each of the first three is [T, B, K], and is known up to a factor for each step."""

    before: tf.Tensor  # the weight of all paths that lead to a state
    own: tf.Tensor
    after: tf.Tensor  # and of all that lead on from it
    moves: tf.Tensor  # [K, K]
    present: tf.Tensor  # [T, B, 1]
    log_total: tf.Tensor  # [B]

    def marginals(self) -> tf.Tensor:
        return _normalised(self.before * self.own * self.after) * self.present


def with_borders(
    scores: tf.Tensor, length: tf.Tensor, start: tf.Tensor, end: tf.Tensor
) -> tf.Tensor:
    """Adds the scores [K] of starting and of ending in a state to each first and last step."""
    steps = tf.shape(scores)[1]
    first, last = tf.one_hot([0], steps), tf.one_hot(length - 1, steps)
    return scores + first[..., tf.newaxis] * start + last[..., tf.newaxis] * end


def log_likelihood(
    scores: tf.Tensor, transitions: tf.Tensor, states: tf.Tensor, length: tf.Tensor
) -> tf.Tensor:
    """[B], of the paths `states` [B, T]."""
    if library.suit(scores):
        return fused.crf_log_likelihood(scores, transitions, states, length)
    size = transitions.shape[0]
    present = tf.sequence_mask(length, tf.shape(scores)[1], tf.float32)
    path = tf.one_hot(states, size) * present[..., tf.newaxis]
    # Products with one-hot rows, since the gradient of a gather would be a sparse one.
    onward = tf.reshape(tf.reshape(path, [-1, size]) @ transitions, tf.shape(path))
    from_before = tf.pad(onward[:, :-1], [[0, 0], [1, 0], [0, 0]])
    score = tf.reduce_sum(path * (scores + from_before), axis=[1, 2])
    return score - log_partition(scores, transitions, length)


def log_partition(scores: tf.Tensor, transitions: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """[B]. Its gradient is the expected use of each state and move, so no loop is unwound."""
    size = transitions.shape[0]

    @tf.custom_gradient
    def total(
        scores: tf.Tensor, transitions: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]]:
        lattice = _lattice(scores, transitions, length)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            arriving = lattice.own * lattice.after
            weights = tf.cast(upstream, tf.float64)[:, tf.newaxis] * lattice.present
            arriving *= weights / tf.reduce_sum(lattice.before * arriving, axis=2, keepdims=True)
            leaving = _normalised(lattice.before * lattice.own)
            pairs = (tf.reshape(part, [-1, size]) for part in (leaving[:-1], arriving[1:]))
            moves = tf.matmul(*pairs, transpose_a=True) * lattice.moves
            states = tf.cast(lattice.before * arriving, tf.float32)
            return tf.transpose(states, [1, 0, 2]), tf.cast(moves, tf.float32)

        return tf.cast(lattice.log_total, tf.float32), gradient

    return total(scores, tf.convert_to_tensor(transitions))


def best_path(scores: tf.Tensor, transitions: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """int32 [B, T], by Viterbi's algorithm; 0 past the end."""
    into = tf.transpose(transitions)
    present = tf.transpose(tf.sequence_mask(length, tf.shape(scores)[1]))
    scores = tf.transpose(scores, [1, 0, 2])

    def forward(best: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        best -= tf.reduce_max(best, axis=1, keepdims=True)  # or long sentences would lose digits
        return own + tf.reduce_max(best[:, tf.newaxis] + into, axis=2)

    def backward(following: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        best, is_present = step
        onward = tf.gather(tf.pad(into, [[1, 0], [0, 0]]), following + 1)
        return tf.where(is_present, tf.argmax(best + onward, 1, tf.int32), -1)

    # One step too many, since a scan over no steps has no shape.
    later = portability.scan(forward, tf.concat([scores[1:], scores[:1]], 0), scores[0])
    best = tf.concat([scores[:1], later[:-1]], axis=0)
    path = portability.scan(backward, (best, present), tf.fill(tf.shape(length), -1), reverse=True)
    return tf.transpose(tf.maximum(path, 0))


def run_probabilities(
    scores: tf.Tensor,
    transitions: tf.Tensor,
    states: tf.Tensor,
    length: tf.Tensor,
    opens: tf.Tensor,
) -> tf.Tensor:
    """[B, T]: for each step, the probability that its whole run has exactly these `states`.

    A run starts wherever `opens` [B, T] is true. The result is 0 past the end.
    """
    lattice = _lattice(scores, transitions, length)

    def by_step(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.transpose(values, [1, 0, 2]), states, batch_dims=2)

    # A run's probability is its first state's, times that of each state given the one before.
    arriving = tf.transpose(lattice.own * lattice.after, [1, 0, 2])
    before = tf.pad(states[:, :-1], [[0, 0], [1, 0]])
    choices = _normalised(tf.gather(lattice.moves, before) * arriving)
    given = tf.gather(choices, states, batch_dims=2)
    present = tf.sequence_mask(length, tf.shape(states)[1])
    opens = opens | ~present | tf.equal(tf.range(tf.shape(states)[1]), 0)
    factors = tf.where(opens, by_step(lattice.marginals()), given)
    runs = tf.cumsum(tf.cast(tf.reshape(opens, [-1]), tf.int32)) - 1
    products = tf.gather(tf.math.segment_prod(tf.reshape(factors, [-1]), runs), runs)
    return tf.cast(tf.reshape(products, tf.shape(states)), tf.float32)


def _lattice(scores: tf.Tensor, transitions: tf.Tensor, length: tf.Tensor) -> _Lattice:
    def flipped(steps: tf.Tensor) -> tf.Tensor:
        return tf.reverse_sequence(steps, length, seq_axis=0, batch_axis=1)

    scores = tf.transpose(scores, [1, 0, 2])
    top = tf.reduce_max(scores, axis=2, keepdims=True)
    own, moves = _exp(scores - top), _exp(transitions)
    both_ways = tf.stack([moves, tf.transpose(moves)])

    def step(messages: tf.Tensor, owns: tf.Tensor) -> tf.Tensor:
        return tf.matmul(_normalised(messages * owns), both_ways)  # [2, B, K]

    owns = tf.stack([own, flipped(own)], axis=1)
    start = tf.ones_like(owns[0])
    later = portability.scan(step, owns, start, parallel_iterations=1)
    messages = tf.concat([[start], later[:-1]], axis=0)
    before, after = tf.unstack(messages, 2, axis=1)
    present = tf.transpose(tf.sequence_mask(length, tf.shape(own)[0], tf.float64))[..., tf.newaxis]
    scales = tf.math.log(tf.reduce_sum(before * own, 2, keepdims=True)) + tf.cast(top, tf.float64)
    log_total = tf.reduce_sum(scales * present, axis=[0, 2])
    return _Lattice(before, own, flipped(after), moves, present, log_total)


def _exp(scores: tf.Tensor) -> tf.Tensor:
    lowest = _LOWEST_IN_FLOAT32 if portability.is_required() else _LOWEST_SCORE
    return tf.exp(tf.cast(tf.maximum(scores, lowest), tf.float64))


def _normalised(weights: tf.Tensor) -> tf.Tensor:
    return weights / tf.reduce_sum(weights, axis=-1, keepdims=True)

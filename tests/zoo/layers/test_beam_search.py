import itertools

import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.beam_search import beam_search

END, TOKENS, LIMITS = 0, 3, [1, 2, 3, 4] * 10
# By example, step and last token.
LOGITS = np.random.default_rng(0).normal(0, 2, (len(LIMITS), 5, TOKENS, TOKENS)).astype("f")
TABLE = LOGITS - np.log(np.exp(LOGITS).sum(3, keepdims=True))


def found(width):
    def step(last, state):
        example, number = state
        return tf.gather_nd(TABLE, tf.stack([example, number, last], 1)), (example, number + 1)

    state = tf.range(len(LIMITS)), tf.zeros(len(LIMITS), tf.int32)
    ids, scores = beam_search(step, state, tf.constant(LIMITS), width=width, first=END, end=END)
    return [[one for one in row if one != END] for row in ids.numpy().tolist()], scores.numpy()


def log_probability(example, text):
    ids = [END, *text, END][: LIMITS[example] + 1]
    return sum(TABLE[example, n, a, b] for n, (a, b) in enumerate(itertools.pairwise(ids)))


def test_a_beam_that_holds_every_text_finds_what_brute_force_does():
    for example, (text, score) in enumerate(zip(*found(width=40), strict=True)):
        every = [t for n in range(LIMITS[example] + 1) for t in itertools.product((1, 2), repeat=n)]
        best = max(every, key=lambda one: log_probability(example, one) / (len(one) + 1))
        assert (text, score) == (
            list(best),
            pytest.approx(log_probability(example, best), abs=1e-5),
        )


def test_a_beam_of_one_is_greedy():
    for example, text in enumerate(found(width=1)[0]):
        ids = [END]
        while len(ids) <= LIMITS[example] and (ids == [END] or ids[-1] != END):
            ids.append(TABLE[example, len(ids) - 1, ids[-1]].argmax())
        assert text == [one for one in ids if one != END]

import itertools

import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.spanning_tree import best_tree


def is_tree(heads):
    """With one root."""
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) == len(heads) + 1 and list(heads).count(0) == 1


def decoded(scores, length):
    return best_tree(tf.constant(scores, tf.float32), tf.constant(length, tf.int32)).numpy()


@pytest.mark.parametrize("root_bonus", [-3, 0, 3])
@pytest.mark.parametrize("words", [1, 2, 3, 4, 5, 6])
def test_it_finds_the_tree_that_brute_force_does(words, root_bonus):
    scores = np.random.default_rng(words).normal(size=(200, 7, 8))
    scores[:, :, 0] += root_bonus
    trees = np.array(list(filter(is_tree, itertools.product(range(words + 1), repeat=words))))
    best = trees[scores[:, np.arange(words), trees].sum(2).argmax(1)]
    found = decoded(scores, [words] * 200)
    np.testing.assert_array_equal(found, np.pad(best, [[0, 0], [0, 7 - words]]))


def test_long_sentences_and_ties_give_trees_whatever_else_is_in_the_batch():
    random, length = np.random.default_rng(0), [60, 0, 1, 33, 60, 17]
    scores = random.normal(size=(6, 60, 61))
    scores[4], scores[5] = 0, scores[5].round()
    for one, count, heads in zip(scores, length, decoded(scores, length), strict=True):
        assert is_tree(heads[:count]) or not count
        alone = decoded([one], [count])[0]
        assert one[np.arange(60), heads].sum() == pytest.approx(one[np.arange(60), alone].sum())


def test_scores_that_are_not_numbers_end_the_search():
    assert decoded(np.full((1, 4, 5), np.nan), [4]).shape == (1, 4)

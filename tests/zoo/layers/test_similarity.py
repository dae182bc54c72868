import numpy as np
import tensorflow as tf
from sklearn.metrics.pairwise import cosine_similarity

from zoo.layers.similarity import compare


def test_the_scores_are_those_of_the_real_tokens_alone():
    tokens, lengths = np.random.default_rng(0).normal(size=(4, 5, 6)), [2, 5, 4, 1]
    found = compare(tf.constant(tokens), tf.sequence_mask(lengths, 5)).numpy()
    for row in range(2):
        first, second = (tokens[at, : lengths[at]] for at in (row, row + 2))
        cosine = cosine_similarity([first.mean(0)], [second.mean(0)]).item()
        matches = sorted(cosine_similarity(first, second).max(axis).mean() for axis in (0, 1))
        scores = found[row, 1:4] / [4, 6, 6] + [0.6, 0.7, 0.7]
        np.testing.assert_allclose(scores, [cosine, *matches], atol=1e-5)

import itertools

import numpy as np
import pytest
import tensorflow as tf

from zoo.layers import crf

LENGTH = np.array([0, 1, 2, 3, 4, 4], np.int32)
STATES = 3


def lattice(scale=2.0, forbidding=False):
    generator = np.random.default_rng(0)
    scores = scale * generator.normal(size=(len(LENGTH), 5, STATES))
    transitions = generator.normal(size=(STATES, STATES))
    if forbidding:
        transitions[[0, 1], [2, 1]] = crf.FORBIDDEN
    return scores.astype("f"), transitions.astype("f")


def every_path(scores, transitions, length):
    """Each path's log probability, by brute force."""
    scores, transitions = scores.astype("d"), transitions.astype("d")
    totals = {
        path: sum(scores[step, state] for step, state in enumerate(path))
        + sum(transitions[move] for move in itertools.pairwise(path))
        for path in itertools.product(range(STATES), repeat=length)
    }
    whole = np.logaddexp.reduce(list(totals.values()))
    return {path: total - whole for path, total in totals.items()}


cases = pytest.mark.parametrize(("scale", "forbidding"), [(2, False), (2, True), (30, True)])


@cases
def test_likelihoods_paths_and_run_probabilities_equal_brute_force(scale, forbidding):
    scores, transitions = lattice(scale, forbidding)
    best = crf.best_path(scores, transitions, LENGTH).numpy()
    given = np.tile(np.int32([1, 0, 1, 2, 0]), (len(LENGTH), 1))
    likelihoods = crf.log_likelihood(scores, transitions, given, LENGTH).numpy()
    opens = np.tile([True, True, False, False, True], (len(LENGTH), 1))
    chances = crf.run_probabilities(scores, transitions, best, LENGTH, opens).numpy()
    for row, length in enumerate(LENGTH):
        paths = every_path(scores[row], transitions, length)
        winner = max(paths, key=paths.get)
        assert tuple(best[row, :length]) == winner
        assert likelihoods[row] == pytest.approx(paths[tuple(given[row, :length])], abs=1e-4)
        for run in (slice(0, 1), slice(1, 4)):
            chance = sum(np.exp(p) for path, p in paths.items() if path[run] == winner[run])
            np.testing.assert_allclose(chances[row, :length][run], chance, atol=1e-5)
        assert not chances[row, length:].any()


@cases
def test_the_gradient_is_the_expected_use_of_each_state_and_move(scale, forbidding):
    scores, transitions = map(tf.constant, lattice(scale, forbidding))
    weights = np.arange(1, len(LENGTH) + 1, dtype="f")
    with tf.GradientTape() as tape:
        tape.watch([scores, transitions])
        total = tf.reduce_sum(weights * crf.log_partition(scores, transitions, LENGTH))
    states, moves = np.zeros(scores.shape), np.zeros(transitions.shape)
    for row, length in enumerate(LENGTH):
        for path, log_p in every_path(scores[row].numpy(), transitions.numpy(), length).items():
            states[row, np.arange(length), list(path)] += weights[row] * np.exp(log_p)
            for move in itertools.pairwise(path):
                moves[move] += weights[row] * np.exp(log_p)
    for found, wanted in zip(
        tape.gradient(total, [scores, transitions]), (states, moves), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_long_sentence_with_borders_agrees_with_pytorch_crf():
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchcrf")
    torch.manual_seed(0)
    theirs = peer.CRF(7, batch_first=True).double()
    scores, states = 5 * torch.randn(2, 300, 7).double(), torch.randint(7, (2, 300))
    length = np.int32([300, 41])
    mask = torch.arange(300) < torch.tensor(length)[:, None]
    start, end, transitions = (p.detach().float().numpy() for p in theirs.parameters())

    bordered = crf.with_borders(tf.constant(scores.float().numpy()), length, start, end)
    ours = crf.log_likelihood(bordered, transitions, states.numpy(), length)
    np.testing.assert_allclose(ours, theirs(scores, states, mask, "none").detach(), rtol=1e-5)
    paths = crf.best_path(bordered, transitions, length).numpy()
    assert [list(p[:n]) for p, n in zip(paths, length, strict=True)] == theirs.decode(scores, mask)

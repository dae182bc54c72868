import numpy as np
import pytest

from input_fns.store import folds


def hashes(values):
    return (np.asarray(values, np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)


@pytest.mark.parametrize("seed", range(20))
def test_every_class_and_every_fold_gets_its_share_to_within_one_example(seed):
    random = np.random.default_rng(seed)
    count, size = int(random.integers(2, 11)), int(random.integers(30, 400))
    strata = random.choice(5, size, p=[0.6, 0.25, 0.1, 0.04, 0.01])
    found = folds.balanced(strata, hashes(range(size)), count, seed)
    table = np.array([np.bincount(strata[found == k + 1], minlength=5) for k in range(count)])
    assert table.sum() == size
    assert np.ptp(table, axis=0).max() <= 1
    assert np.ptp(table.sum(axis=1)) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_are_as_well_stratified_as_scikit_learns(seed):
    from sklearn.model_selection import StratifiedGroupKFold

    random = np.random.default_rng(seed)
    groups = random.integers(0, 80, 600)
    strata = (random.random(600) < random.beta(1, 4, 80)[groups]).astype(int)
    ours = folds.balanced(strata, hashes(groups), 4, seed)
    assert all(len(set(ours[groups == group])) == 1 for group in set(groups))

    def unevenness(parts):
        return np.ptp([np.bincount(strata[rows]) / np.bincount(strata) for rows in parts], 0).max()

    theirs = [rows for _, rows in StratifiedGroupKFold(4).split(strata, strata, groups)]
    assert unevenness([ours == k for k in range(1, 5)]) <= unevenness(theirs) + 0.02


def test_the_seed_and_the_content_decide_and_the_order_of_the_rows_does_not():
    strata, units = np.arange(90) % 3, hashes(range(90))
    order = np.random.default_rng(0).permutation(90)
    first = folds.balanced(strata, units, 3, seed=0)
    assert (folds.balanced(strata[order], units[order], 3, seed=0) == first[order]).all()
    assert (folds.balanced(strata, units, 3, seed=1) != first).mean() > 0.4


def test_folds_in_time_are_scikit_learns_and_follow_each_other():
    from sklearn.model_selection import TimeSeriesSplit

    times = np.random.default_rng(0).permutation(120).astype(float)
    found = folds.in_time(times, 3)
    for fold, (earlier, later) in enumerate(TimeSeriesSplit(3).split(times), start=1):
        assert sorted(times[found == fold]) == later.tolist()
        assert sorted(times[found < fold]) == earlier.tolist()


def test_equal_times_stay_together_and_no_fold_is_empty_while_there_are_enough_times():
    times = np.array([1.0] * 90 + [2, 3, 3, np.nan])
    assert folds.in_time(times, 2).tolist() == [0] * 90 + [1, 2, 2, 0]
    assert not folds.in_time(times, 3).any()

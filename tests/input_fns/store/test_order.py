import numpy as np
import pytest
import tensorflow as tf

from input_fns.store.order import ByLength
from input_fns.store.shards import Shards, ShardWriter

LENGTHS = np.r_[np.random.default_rng(0).integers(0, 60, 511), 9000].astype(np.int32)
ORDER = ByLength(lambda stored: stored["length"])


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("shards"))
    writer = ShardWriter(folder)
    for rows in np.array_split(np.arange(len(LENGTHS)), 3):
        writer.add({"row": tf.constant(rows), "length": tf.constant(LENGTHS[rows])})
    writer.close()
    return Shards.open(folder)


def test_an_epoch_has_every_example_once_with_little_padding_and_resumes_anywhere(shards):
    def rows(start, count):
        return next(iter(ORDER.training_batches(shards, count, 1, start)))["row"].numpy()

    first, second = np.split(rows(0, 1024), 2)
    assert sorted(first) == sorted(second) == list(range(512))
    assert list(first) != list(second)
    np.testing.assert_array_equal(rows(300, 500), np.r_[first, second][300:800])
    batches = np.minimum(LENGTHS[first], 60).reshape(-1, 32)
    assert batches.max(axis=1).mean() < 1.2 * batches.mean()


def test_evaluation_has_every_example_once_and_a_long_one_alone(shards):
    batches = [b["row"].numpy() for b in ORDER.evaluation_batches(shards, 50)]
    assert sorted(np.concatenate(batches)) == list(range(512))
    assert max(map(len, batches)) == 50
    assert [511] in map(list, batches)

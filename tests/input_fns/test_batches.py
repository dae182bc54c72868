import itertools

import numpy as np
import pytest
import tensorflow as tf

from input_fns import batches
from input_fns.store.order import example_stream
from tests.input_fns.prepared import prepared

pytestmark = [pytest.mark.usefixtures("small_shards"), pytest.mark.both_versions]


def sorted_by_label(count):
    return [{"x": index + 0.5, "label": "ab"[2 * index >= count]} for index in range(count)]


def row_numbers(shards, seed, start, count):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        stream = example_stream(shards, seed, start).rebatch(count)
        return session.run(stream.take(1).get_single_element())["numbers"][:, 0].astype(int)


def test_each_epoch_has_every_example_once_in_an_order_of_its_own(tmp_path):
    _, shards, _ = prepared(tmp_path, sorted_by_label(600))
    assert len(shards.counts) > 4
    first, second = row_numbers(shards, 0, 0, 1200).reshape(2, 600)
    assert sorted(first) == sorted(second) == list(range(600))
    for other in (second, row_numbers(shards, 1, 0, 600), np.arange(600)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.15


def test_a_file_sorted_by_label_is_really_shuffled(tmp_path):
    schema, shards, _ = prepared(tmp_path, sorted_by_label(2000))
    stream = batches.training_input_fn(shards, schema, batch_size=50)()
    fractions = [np.mean(labels) for _, labels in itertools.islice(stream, 40)]
    assert np.std(fractions) < 1.4 * np.sqrt(0.25 / 50)  # the deviation of a perfect shuffle


def test_the_stream_can_start_at_any_example(tmp_path):
    _, shards, _ = prepared(tmp_path, sorted_by_label(300))
    whole = row_numbers(shards, 3, 0, 1300)
    for start in (1, shards.counts[0], 299, 300, 301, 877):
        np.testing.assert_array_equal(
            row_numbers(shards, 3, start, 400), whole[start : start + 400]
        )


def test_without_shuffling_the_order_is_the_files(tmp_path):
    _, shards, _ = prepared(tmp_path, sorted_by_label(300), shuffle=False)
    assert row_numbers(shards, None, 290, 20).tolist() == [*range(290, 300), *range(10)]


@pytest.mark.slow
def test_the_graph_does_not_grow_with_the_data(tmp_path):
    def graph_size(count):
        rows = [{**row, "c": f"kind {i // 3}"} for i, row in enumerate(sorted_by_label(count))]
        schema, shards, _ = prepared(tmp_path / str(count), rows, number_bins=8)
        with tf.Graph().as_default() as graph:
            batches.training_input_fn(shards, schema, batch_size=8)()
        return graph.as_graph_def().ByteSize()

    assert graph_size(3000) == pytest.approx(graph_size(150), rel=0.02)


def first_batches(count, input_fn, *context):
    taken = itertools.islice(input_fn(*context), count)
    return [features["numbers"][:, 0].numpy().tolist() for features, _ in taken]


@pytest.mark.parametrize(("machines", "local"), [(1, 2), (3, 1), (2, 2)])
def test_the_replicas_slices_make_up_each_batch(machines, local, tmp_path):
    schema, shards, _ = prepared(tmp_path, sorted_by_label(100))
    input_fn = batches.training_input_fn(shards, schema, batch_size=14, start=28)
    contexts = [tf.distribute.InputContext(machines, m, machines * local) for m in range(machines)]
    parts = [first_batches(10 * local, input_fn, context) for context in contexts]
    for step, whole in enumerate(first_batches(10, input_fn)):
        slices = [rows for part in parts for rows in part[step * local : (step + 1) * local]]
        assert list(itertools.chain(*slices)) == whole
        assert max(map(len, slices)) - min(map(len, slices)) <= 1


def test_asynchronous_workers_take_the_batches_in_turn_even_after_a_restart(tmp_path):
    schema, shards, _ = prepared(tmp_path, sorted_by_label(100))

    def stream(worker):
        return batches.training_input_fn(shards, schema, batch_size=7, start=14, worker=worker)

    whole = first_batches(18, stream(None))
    for worker in range(3):
        assert first_batches(6, stream(batches.Worker(worker, 3))) == whole[worker::3]
    assert first_batches(4, stream(batches.Worker(1, 3, taken=2))) == whole[7::3]

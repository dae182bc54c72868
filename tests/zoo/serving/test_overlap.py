"""Batches run side by side, and their results still come in order."""

import itertools
import threading

import pytest

from zoo.serving.overlap import overlapped


def test_results_keep_their_order_when_a_later_batch_ends_first():
    overtaken = threading.Event()

    def run(batch):
        if batch == 1:
            assert overtaken.wait(30)
        elif batch == 3:
            overtaken.set()
        return -batch

    assert list(overlapped(run, [("a", [1, 2]), ("b", [3])])) == [("a", [-1, -2]), ("b", [-3])]


@pytest.mark.parametrize("sound", [0, 1, 2, 7])
def test_a_fault_in_reading_comes_after_every_group_before_it(sound):
    def groups():
        yield from ((number, [number]) for number in range(sound))
        raise ValueError("bad row")

    results = overlapped(str, groups())
    assert list(itertools.islice(results, sound)) == [(n, [str(n)]) for n in range(sound)]
    with pytest.raises(ValueError, match="bad row"):
        next(results)


def test_a_failed_run_stops_the_reading_and_leaves_no_thread():
    before, numbers = set(threading.enumerate()), iter(range(100))
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda number: 1 / number, ((n, [n]) for n in numbers)))
    assert next(numbers) < 5
    assert set(threading.enumerate()) <= before

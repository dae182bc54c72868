"""Runs a model in other threads, while this one reads the next rows and writes the last."""

import collections
import concurrent.futures
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

_Key = TypeVar("_Key")
_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")

# A run spreads its large ops over the cores. A second one uses those that its small ops leave idle.
THREADS = 2


def overlapped(
    run: Callable[[_Batch], _Result], groups: Iterable[tuple[_Key, Sequence[_Batch]]]
) -> Iterator[tuple[_Key, list[_Result]]]:
    """Each group's key and results, in order. An error comes after the groups before it."""
    waiting: collections.deque[tuple[_Key, list[concurrent.futures.Future[_Result]]]]
    waiting, faults = collections.deque(), []

    def until_a_fault() -> Iterator[tuple[_Key, Sequence[_Batch]]]:
        try:
            yield from groups
        except Exception as fault:
            faults.append(fault)

    def oldest() -> tuple[_Key, list[_Result]]:
        key, futures = waiting.popleft()
        return key, [future.result() for future in futures]

    sound = until_a_fault()
    first = list(itertools.islice(sound, 2))
    if sum(len(batches) for _, batches in first) <= 1:  # a single request needs no thread
        yield from ((key, list(map(run, batches))) for key, batches in first)
    else:
        pool = concurrent.futures.ThreadPoolExecutor(THREADS)
        try:
            for key, batches in itertools.chain(first, sound):
                waiting.append((key, [pool.submit(run, batch) for batch in batches]))
                if len(waiting) > THREADS:
                    yield oldest()
            while waiting:
                yield oldest()
        finally:
            pool.shutdown(cancel_futures=True)
    if faults:
        raise faults[0]

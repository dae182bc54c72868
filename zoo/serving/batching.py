"""Runs calls in a few threads: small ones that wait are joined, and large ones are cut up.

Large calls have a queue and a thread of their own, and so do those that write text.
"""

import asyncio
import concurrent.futures
import functools
from collections.abc import Hashable, Sequence

import numpy as np

from input_fns.features.feature import Arrays
from zoo.base.errors import ZooError
from zoo.heads.sampling import GENERATE
from zoo.serving.calls import Call
from zoo.serving.limits import Busy, Limits

_MOST_VALUES = 1 << 16  # in one run of a model: its rows times the longest
_THREADS = 4
_WRITING_SHARE = 16

Job = tuple[Call, "asyncio.Future[Arrays]"]


class Scheduler:
    """Only the event loop's thread may use it."""

    def __init__(self, limits: Limits) -> None:
        self._most_rows = max(limits.max_batch, Limits.max_batch)  # of a small call
        self._small = _Queue(_THREADS, limits.max_queue, limits.max_batch)
        self._large = _Queue(1, limits.max_queue, limits.max_batch)
        self._writing = _Queue(1, max(1, limits.max_queue // _WRITING_SHARE), limits.max_batch)

    def outputs(self, call: Call) -> "asyncio.Future[Arrays]":
        """Cancelling it spares the work that has not begun."""
        if call.signature == GENERATE:
            return self._writing.add(call)
        is_large = call.rows > self._most_rows or call.rows * call.longest > _MOST_VALUES
        return (self._large if is_large else self._small).add(call)


class _Queue:
    def __init__(self, threads: int, capacity: int, most_rows: int) -> None:
        self._threads, self._capacity, self._most_rows = threads, capacity, most_rows
        self._pool = concurrent.futures.ThreadPoolExecutor(threads)
        self._waiting: list[Job] = []
        self._running: dict[Hashable, list[Job]] = {}  # one batch of each kind, so the next fills

    def add(self, call: Call) -> "asyncio.Future[Arrays]":
        self._waiting = [job for job in self._waiting if not job[1].cancelled()]
        if len(self._waiting) + sum(map(len, self._running.values())) >= self._capacity:
            raise Busy(f"{self._capacity:,} such requests wait; try again, or raise --max_queue")
        loop = asyncio.get_running_loop()
        self._waiting.append((call, answer := loop.create_future()))
        loop.call_soon(self._start)  # after the requests that came in with this one
        return answer

    def _rows_for(self, longest: int) -> int:
        return max(1, min(self._most_rows, _MOST_VALUES // longest))

    def _start(self) -> None:
        while len(self._running) < self._threads and (batch := self._next_batch()):
            self._running[kind := batch[0][0].kind] = batch
            done = asyncio.get_running_loop().run_in_executor(self._pool, self._run, batch)
            done.add_done_callback(functools.partial(self._finish, kind))

    def _next_batch(self) -> list[Job]:
        batch: list[Job] = []
        rest, rows, longest = [], 0, 1
        for job in (job for job in self._waiting if not job[1].cancelled()):
            call = job[0]
            if batch:
                room = self._rows_for(max(longest, call.longest))
                is_taken = call.kind == batch[0][0].kind and rows + call.rows <= room
            else:
                is_taken = call.kind not in self._running
            if is_taken:
                batch.append(job)
                rows, longest = rows + call.rows, max(longest, call.longest)
            else:
                rest.append(job)
        self._waiting = rest
        return batch

    def _finish(self, kind: Hashable, done: "asyncio.Future[list[Arrays | Exception]]") -> None:
        for (_, answer), result in zip(self._running.pop(kind), done.result(), strict=True):
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
        self._start()

    def _run(self, batch: Sequence[Job]) -> list[Arrays | Exception]:
        try:
            if batch[1:]:
                return [*_together([call for call, _ in batch])]
            return [self._alone(batch[0])]
        except Exception as error:
            # One bad request must not fail those that happened to come with it.
            return [self._run([job])[0] for job in batch] if batch[1:] else [error]

    def _alone(self, job: Job) -> Arrays:
        call, answer = job
        size = self._rows_for(call.longest)
        if not call.is_divisible or call.rows <= size:
            return call.servable.call(call.signature, call.inputs)
        parts = []
        for start in range(0, call.rows, size):
            if answer.cancelled():
                raise ZooError("the client has gone")
            inputs = {name: values[start : start + size] for name, values in call.inputs.items()}
            parts.append(call.servable.call(call.signature, inputs))
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}


def _together(calls: Sequence[Call]) -> list[Arrays]:
    first, ends = calls[0], np.cumsum([call.rows for call in calls]).tolist()
    inputs = {name: np.concatenate([call.inputs[name] for call in calls]) for name in first.inputs}
    outputs = first.servable.call(first.signature, inputs)
    return [
        {name: values[end - call.rows : end] for name, values in outputs.items()}
        for call, end in zip(calls, ends, strict=True)
    ]


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Padded to one shape, as the model would have padded them."""
    shape = (sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:])
    whole, start = np.full(shape, b"" if parts[0].dtype == object else 0, parts[0].dtype), 0
    for part in parts:
        whole[start:][tuple(map(slice, part.shape))] = part
        start += len(part)
    return whole

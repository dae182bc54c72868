"""The process of one contender. It reads a round's seconds on a line, and answers in JSON."""

import dataclasses
import importlib
import json
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.peers.job import Job
from benchmarks.train_speed.rounds import Rounds
from benchmarks.train_speed.workloads import WORKLOADS

_PEERS = {"pytorch": "pytorch", "keras": "keras3"}


@dataclasses.dataclass(frozen=True)
class Order:
    name: str  # zoo, a peer, or `prepare`, which fills our cache and writes the peers' batches
    model: str
    data: str
    scratch: str
    precision: str
    threads: int | None
    cpu_time: bool
    choices: list[str]

    @property
    def job_file(self) -> Path:
        return Path(self.scratch, "job.pickle")


class Channel:
    def __init__(self, order: Order) -> None:
        self._answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # whatever a library prints is no answer
        self._clock = time.process_time if order.cpu_time else time.perf_counter

    def send(self, result: dict[str, Any]) -> None:
        print(json.dumps(result), file=self._answers, flush=True)

    def rounds(self, warm_up_steps: int = 0) -> Rounds:
        def exchange(result: dict[str, Any]) -> float:
            self.send({**result, "cpu_seconds": time.process_time()})
            return float(sys.stdin.readline() or 0)

        return Rounds(exchange, self._clock, warm_up_steps)


def _run_ours(order: Order, channel: Channel) -> dict[str, Any]:
    from zoo.base import runtime
    from zoo.run import cpu_settings

    cpu_settings.before_import(order.model, [order.precision])
    runtime.import_tensorflow()
    from benchmarks.train_speed import ours
    from input_fns.sources.source import ReaderOptions
    from zoo import models
    from zoo.hparams import parsing
    from zoo.run.request import TrainRequest

    workload, model = WORKLOADS[order.model], models.get(order.model)
    values = {**model.hparams_set(workload.hparams_set), **workload.hparams}
    request = TrainRequest(
        model=order.model,
        hparams=parsing.build(model.hparams, {**values, "precision": order.precision}),
        given_hparams=frozenset(values),
        data=order.data,
        options=ReaderOptions(**workload.reader_flags),
    )
    prepared = ours.prepare(request, Path(order.scratch, order.name))
    if order.name == "prepare":
        ours.job_for_peers(prepared).save(order.job_file)
        return {"batch_size": request.hparams.batch_size}
    parameters, checkpoint = ours.train(request, prepared, channel.rounds())
    return {"parameters": parameters, "latency_ms": ours.latency_milliseconds(prepared, checkpoint)}


def _run_peer(order: Order, channel: Channel) -> dict[str, Any]:
    job = Job.load(order.job_file, frozenset(order.choices))
    # XLA compiles for each shape, and none of that may fall in a timed round.
    first = job.one_of_each_shape() if job.choices & {"compile", "jit_compile"} else []
    job = dataclasses.replace(job, batches=first + job.batches)
    peer = importlib.import_module(f"benchmarks.peers.{_PEERS[order.name]}.training")
    outcome = peer.train(job, channel.rounds(len(first)))
    if not math.isfinite(outcome.loss):
        sys.exit(f"the loss is {outcome.loss}")
    return dataclasses.asdict(outcome)


def main() -> None:
    order = Order(**json.loads(sys.argv[1]))
    if order.threads:
        # Every library sizes its pools by this, and no pool can take more than the others.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-order.threads :])
    if order.name == "pytorch" and sys.platform == "linux":
        # Or it would leave out a core's second thread, which TensorFlow uses.
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(
            len(os.sched_getaffinity(0))
        )
        os.environ["MKL_DYNAMIC"] = "false"
    channel = Channel(order)
    channel.send((_run_peer if order.name in _PEERS else _run_ours)(order, channel))


if __name__ == "__main__":
    main()

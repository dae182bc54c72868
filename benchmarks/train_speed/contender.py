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

import psutil

from benchmarks.peers.job import Job
from benchmarks.train_speed.rounds import Rounds
from benchmarks.train_speed.workloads import WORKLOADS

OURS = ("zoo", "zoo_float32")  # zoo_float32 trains in float32, whatever --precision says
LIBRARIES = {**dict.fromkeys(OURS, "tensorflow"), "pytorch": "torch", "keras": "keras"}
_PEERS = {"pytorch": "pytorch", "keras": "keras3"}


@dataclasses.dataclass(frozen=True)
class Order:
    # ours; a peer; `prepare`, which fills our cache and writes the peers' batches; or `peak`
    name: str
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
        self._pace = WORKLOADS[order.model].pace
        self.clock = time.process_time if order.cpu_time else time.perf_counter

    def send(self, result: dict[str, Any]) -> None:
        print(json.dumps(result), file=self._answers, flush=True)

    def rounds(self, warm_up_steps: int = 0) -> Rounds:
        def exchange(result: dict[str, Any]) -> float:
            self.send({**result, "cpu_seconds": time.process_time()})
            return float(sys.stdin.readline() or 0)

        return Rounds(exchange, self.clock, warm_up_steps, self._pace)


def _resident_megabytes() -> float:
    return float(psutil.Process().memory_info().rss / 1e6)


def _run_ours(order: Order, channel: Channel) -> dict[str, Any]:
    from zoo.base import runtime
    from zoo.run import cpu_settings

    workload = WORKLOADS[order.model]
    name = workload.model or order.model
    cpu_settings.before_import(name)
    with runtime.kept_for_good():  # as in a command
        runtime.import_tensorflow()
        imported = _resident_megabytes()
        runtime.import_arrow_without_pandas()
    from benchmarks.train_speed import ours
    from input_fns.sources.source import ReaderOptions
    from zoo import models
    from zoo.hparams import parsing
    from zoo.run.request import TrainRequest

    model = models.get(name)
    values = {**model.hparams_set(workload.hparams_set), **workload.hparams}
    precision = "float32" if order.name == "zoo_float32" else order.precision
    request = TrainRequest(
        model=name,
        hparams=parsing.build(model.hparams, {**values, "precision": precision}),
        given_hparams=frozenset(values),
        data=order.data,
        options=ReaderOptions(**workload.reader_flags),
    )
    prepared = ours.prepare(request, Path(order.scratch, order.name))
    if order.name == "prepare":
        ours.job_for_peers(prepared, workload.most_batches).save(order.job_file)
        return {"batch_size": prepared.run.hparams.batch_size}
    parameters, checkpoint = ours.train(request, prepared, channel.rounds())
    latency = ours.latency_milliseconds(prepared, checkpoint)
    return {"parameters": parameters, "latency_ms": latency, "import_megabytes": imported}


def _run_peer(order: Order, channel: Channel) -> dict[str, Any]:
    importlib.import_module(LIBRARIES[order.name])
    imported = _resident_megabytes()
    job = Job.load(order.job_file, frozenset(order.choices))
    # XLA compiles for each shape, and none of that may fall in a timed round.
    first = job.one_of_each_shape() if job.choices & {"compile", "jit_compile"} else []
    peer = importlib.import_module(f"benchmarks.peers.{_PEERS[order.name]}.training")
    outcome = peer.train(
        dataclasses.replace(job, batches=first + job.batches), channel.rounds(len(first))
    )
    if not math.isfinite(outcome.loss):
        sys.exit(f"the loss is {outcome.loss}")
    counted = {"matrix_flops": peer.matrix_flops(job)} if order.name == "pytorch" else {}
    return {**dataclasses.asdict(outcome), **counted, "import_megabytes": imported}


def _run_peak(order: Order, channel: Channel) -> dict[str, Any]:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    from benchmarks.train_speed import peak

    return peak.measure(order.precision, channel.clock)


def main() -> None:
    order = Order(**json.loads(sys.argv[1]))
    if order.threads:
        # Every library sizes its pools by this, and no pool can take more than the others.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-order.threads :])
    if order.name in ("pytorch", "peak") and sys.platform == "linux":
        # Or it would leave out a core's second thread, which TensorFlow uses.
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(
            len(os.sched_getaffinity(0))
        )
        os.environ["MKL_DYNAMIC"] = "false"
    channel = Channel(order)
    runners = {**dict.fromkeys((*OURS, "prepare"), _run_ours), "peak": _run_peak}
    channel.send(runners.get(order.name, _run_peer)(order, channel))


if __name__ == "__main__":
    main()

"""Starts the contenders, one at a time, and has them take turns."""

import argparse
import contextlib
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.peers import choices
from benchmarks.train_speed.contender import OURS, Order
from benchmarks.train_speed.workloads import WORKLOADS

_ROOT = Path(__file__).resolve().parents[2]
_WARM_UP_SECONDS = 1.0


class Failed(Exception):
    pass


class Contender:
    def __init__(self, order: Order, stack: contextlib.ExitStack) -> None:
        self._order, self._log = order, Path(order.scratch, f"{order.name}.log")
        onednn = str(int("onednn" in order.choices))
        keras = {"KERAS_BACKEND": "tensorflow", "TF_ENABLE_ONEDNN_OPTS": onednn}
        environment = {
            **os.environ,
            **(keras if order.name == "keras" else {}),
            **(choices.KEEP_MEMORY if "keep_memory" in order.choices else {}),
            "ZOO_CACHE_DIR": os.path.join(order.scratch, "cache"),
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [sys.executable, "-m", "benchmarks.train_speed.contender"]
        began = time.perf_counter()
        self._process = subprocess.Popen(
            [*command, json.dumps(dataclasses.asdict(order))],
            cwd=_ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self._log.open("w")),
            text=True,
        )
        stack.enter_context(self._process)
        stack.callback(self._process.kill)
        self.first = self._answer()
        wall = time.perf_counter() - began
        self.first_step_seconds = self.first.get("cpu_seconds") if order.cpu_time else wall

    def train(self, seconds: float) -> dict[str, Any]:
        print(seconds, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return dict(json.loads(line))
        ending = "\n".join(self._log.read_text(errors="replace").splitlines()[-30:])
        raise Failed(f"{self._order.model} failed in {self._order.name}:\n{ending}")


def matrix_peaks(options: argparse.Namespace) -> dict[str, float]:
    """Each library's FLOPS on a large product, on the cores that the contenders have."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        settings = (scratch, options.precision, options.threads, options.cpu_time)
        return Contender(Order("peak", options.model[0], "", *settings, []), stack).first


def entrants(model: str, names: list[str]) -> list[str]:
    return [name for name in names if name in OURS or choices.has_peer(model, name)]


def race(model: str, options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        data = str(WORKLOADS[model].path(options.data.resolve(), Path(scratch)))
        settings = (model, data, scratch, options.precision, options.threads, options.cpu_time)
        with contextlib.ExitStack() as preparing:
            batch_size = Contender(Order("prepare", *settings, []), preparing).first["batch_size"]
        contenders, details = {}, {}
        for name in entrants(model, options.contenders):
            chosen = [] if name in OURS else sorted(choices.chosen(model, name, options.flip))
            contenders[name] = contender = Contender(Order(name, *settings, chosen), stack)
            contender.train(_WARM_UP_SECONDS)
            details[name] = {"first_step_seconds": contender.first_step_seconds, "choices": chosen}
        rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in contenders}
        for _ in range(options.rounds):
            for name, contender in contenders.items():
                rounds[name].append(contender.train(options.seconds))
        # Ours ends last, so that nothing else is running while its export is timed.
        for name in sorted(contenders, key=lambda name: (name in OURS, name == "zoo")):
            details[name] |= contenders[name].train(0)
    return summarise(model, batch_size, rounds, details)


def summarise(
    model: str, batch_size: int, rounds: dict[str, list[Any]], details: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    counts = {name: found["parameters"] for name, found in details.items()}
    if len(set(counts.values())) > 1:
        raise Failed(f"{model}: the networks differ; their parameters number {counts}")
    result: dict[str, Any] = {}
    by_name: dict[str, dict[str, Any]] = {}
    for name, taken in rounds.items():
        speeds = [batch_size * one["steps"] / one["seconds"] for one in taken]
        result[name] = statistics.median(speeds)
        figures = {
            "spread": (max(speeds) - min(speeds)) / result[name],
            "rounds": speeds,
            "peak_megabytes": taken[-1]["peak_megabytes"],
            "megabytes_above_import": taken[-1]["peak_megabytes"]
            - details[name]["import_megabytes"],
            **details[name],
        }
        for figure, value in figures.items():
            by_name.setdefault(figure, {})[name] = value
    if "zoo" in result and "matrix_flops" in by_name:
        result["zoo_flops"] = by_name["matrix_flops"]["pytorch"] * result["zoo"] / batch_size
    return {**result, "batch_size": batch_size, **by_name}

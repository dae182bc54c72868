"""A cluster of real `zoo.train` processes on this machine, for the benchmark and the tests."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]
_LONGEST_SECONDS = 600


class Loopback:
    """`names` are such as "chief-0" and "ps-1". An evaluator is left out of the cluster map."""

    def __init__(
        self, names: Sequence[str], flags: Mapping[str, Any], logs: Path, python: str = ""
    ) -> None:
        self.names, self.flags = names, dict(flags)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._logs, self._python = logs, python or sys.executable
        self._cluster: dict[str, list[str]] = {}
        with contextlib.ExitStack() as held:
            for job in (name.partition("-")[0] for name in names if name != "evaluator-0"):
                probe = held.enter_context(socket.create_server(("127.0.0.1", 0)))
                self._cluster.setdefault(job, []).append(f"127.0.0.1:{probe.getsockname()[1]}")

    def __enter__(self) -> "Loopback":
        self._logs.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()

    def start(self, *names: str, **environment: str) -> None:
        """These tasks, or else all of them."""
        for name in names or self.names:
            job, _, index = name.partition("-")
            config = {"cluster": self._cluster, "task": {"type": job, "index": int(index)}}
            flags = [f"--{flag}={value}" for flag, value in self.flags.items()]
            own = {"PYTHONPATH": str(_ROOT), "TF_CONFIG": json.dumps(config), **environment}
            with (self._logs / f"{name}.log").open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    [self._python, "-m", "zoo.train", *flags],
                    env={**os.environ, **own},
                    stdout=log,
                    stderr=log,
                )

    def log(self, name: str) -> str:
        return (self._logs / f"{name}.log").read_text()

    def logs(self) -> str:
        return "\n".join(f"== {name}\n{self.log(name)}" for name in self.processes)

    def wait_until(self, holds: Callable[[], Any]) -> None:
        deadline = time.monotonic() + _LONGEST_SECONDS
        while True:
            is_over = self._have_exited()
            if holds():
                return
            if is_over or time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for the cluster:\n{self.logs()}")
            time.sleep(0.02)

    def finish(self) -> dict[str, int]:
        """Each task's exit status."""
        self.wait_until(self._have_exited)
        return {name: process.returncode for name, process in self.processes.items()}

    def _have_exited(self) -> bool:
        return all(process.poll() is not None for process in self.processes.values())

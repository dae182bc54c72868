#!/usr/bin/env python3
"""Trains on a cluster of processes on this machine, with a log for each."""

import argparse
import contextlib
import ctypes
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import job
from job import CHIEF, Task

_PREEMPTED = (128 + signal.SIGTERM, 128 + signal.SIGKILL)
_PR_SET_PDEATHSIG = 1


def environments(tasks: list[Task]) -> dict[Task, dict[str, str]]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in tasks]
        ports = [server.getsockname()[1] for server in servers]
    addresses = {task: f"localhost:{port}" for task, port in zip(tasks, ports, strict=True)}
    trainers = sum(task.role in ("chief", "worker") for task in tasks)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Left alone, each process would take every core, and all the memory of every GPU.
    extra = {
        "TF_NUM_INTRAOP_THREADS": str(max(1, cores // trainers)),
        "CUDA_VISIBLE_DEVICES": "",
    }
    extra = {name: value for name, value in extra.items() if name not in os.environ}
    return {task: {**extra, "TF_CONFIG": job.tf_config(addresses, task)} for task in tasks}


def _die_with_parent() -> None:
    """Covers the one end that the launcher cannot catch, SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


class LocalCluster:
    def __init__(self, options: argparse.Namespace, command: list[str], logs: Path) -> None:
        self._options, self._command, self._logs = options, command, logs
        self._processes: dict[Task, subprocess.Popen[bytes]] = {}
        self._signals: list[int] = []
        self._log(CHIEF).touch()
        self._echoed = self._log(CHIEF).stat().st_size
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
            if not is_under_nohup:
                signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        # A second signal ends the wait for a checkpoint, but a closing terminal may send two.
        if number != signal.SIGHUP or not self._signals:
            self._signals.append(number)

    def train(self) -> int:
        restarts = self._options.restarts
        while True:
            try:
                self._start()
                failed = self._watch()
            finally:
                self._stop()
            if self._signals:
                return 128 + self._signals[0]
            if failed is None:
                return 0
            status = self._statuses()[failed]
            if status not in _PREEMPTED or not restarts:
                last_line = self._log(failed).read_text(errors="replace").strip().split("\n")[-1]
                cause = last_line.removeprefix("error: ")
                job.fail(f"{failed} exited with {status} ({self._log(failed)}): {cause}", status)
            restarts -= 1
            job.say(f"{failed} was killed; starting the cluster again from its last checkpoint.")

    def _log(self, task: Task) -> Path:
        return self._logs / f"{task}.log"

    def _start(self) -> None:
        self._processes = {}
        for task, environment in environments(job.tasks(self._options)).items():
            with self._log(task).open("ab") as log:
                self._processes[task] = subprocess.Popen(
                    self._command,
                    env={**os.environ, "PYTHONUNBUFFERED": "1", **environment},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C reaches only us, and we choose the order
                    preexec_fn=_die_with_parent,
                )

    def _statuses(self) -> dict[Task, int]:
        codes = {task: process.poll() for task, process in self._processes.items()}
        return {task: job.exit_status(code) for task, code in codes.items() if code is not None}

    def _watch(self) -> Task | None:
        """Waits for the chief to finish, for a signal, or for a task to fail, which it returns."""
        while not self._signals:
            statuses = self._statuses()
            if statuses.get(CHIEF) == 0:
                self._wait_for(self._processes, signals_to_end=1)
                for task in self._processes:
                    if self._statuses().get(task) != 0:
                        job.say(f"warning: {task} did not end with the chief ({self._log(task)})")
                return None
            if failed := [task for task, status in statuses.items() if status]:
                # A killed task makes its peers fail too.
                return max(failed, key=lambda task: statuses[task] in _PREEMPTED)
            self._pause()
        return None

    def _stop(self) -> None:
        """The parameter servers go last, because the chief needs them to save."""
        try:
            for is_server in (False, True):
                group = [task for task in self._processes if (task.role == "ps") == is_server]
                for task in group:
                    self._processes[task].terminate()
                self._wait_for(group, signals_to_end=2)
        finally:
            for process in self._processes.values():
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._echo()

    def _wait_for(self, tasks: Iterable[Task], signals_to_end: int) -> None:
        deadline = time.monotonic() + self._options.grace
        while set(tasks) - set(self._statuses()):
            if time.monotonic() > deadline or len(self._signals) >= signals_to_end:
                return
            self._pause()

    def _pause(self) -> None:
        self._echo()
        time.sleep(0.05)

    def _echo(self) -> None:
        # A closed terminal or pipe must not end the run.
        with contextlib.suppress(OSError), self._log(CHIEF).open("rb") as log:
            log.seek(self._echoed)
            self._echoed += os.write(sys.stdout.fileno(), log.read())


def _log_folder(chosen: str | None) -> Path:
    folder = Path(chosen or "runs/logs")
    folder.mkdir(parents=True, exist_ok=True)
    if chosen:
        return folder
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=folder))


def main() -> int:
    parser = job.Parser(__doc__)
    parser.add_roles(workers=1, most=64)
    parser.add_restarts()
    parser.add_argument("--log-dir", help="Default: a new folder in runs/logs.")
    parser.add_argument(
        "--grace", type=job.count(86400), default=30, help="Seconds that a task has to stop in."
    )
    parser.add_argument("--python", default=sys.executable, help="Default: this Python.")
    options = parser.read()
    command = [options.python, *job.arguments(options.flags)]
    if options.dry_run:
        for environment in environments(job.tasks(options)).values():
            print(shlex.join(["env", *(f"{k}={v}" for k, v in environment.items()), *command]), "&")
        print("wait")
        return 0
    try:
        logs = _log_folder(options.log_dir)
        job.say(f"Starting {', '.join(map(str, job.tasks(options)))}; logs are in {logs}.")
        return LocalCluster(options, command, logs).train()
    except OSError as error:
        job.fail(f"{error.filename}: {error.strerror}; check --log-dir and --python", 1)


if __name__ == "__main__":
    sys.exit(main())

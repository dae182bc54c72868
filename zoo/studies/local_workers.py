"""More processes for a study. On small data a trial is mostly Python, which uses one core."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence

import psutil

from zoo.base.runtime import usable_cores

_MARK = "ZOO_IS_LOCAL_WORKER"
_MOST_PROCESSES = 4
_BRIEF_SECONDS, _BUSY_CORES = 10.0, 1.4  # a trial under both leaves a core idle
_WORTH_STARTING_SECONDS = 25.0  # of trials still to run
_SECONDS_TO_STOP = 10.0


def useful_count(trial_seconds: float, cpu_seconds: float, seconds_left: float) -> int:
    """How many processes to have in all, judging by one trial."""
    leaves_cores = trial_seconds < _BRIEF_SECONDS and cpu_seconds < _BUSY_CORES * trial_seconds
    if not leaves_cores or seconds_left < _WORTH_STARTING_SECONDS:
        return 1
    cores = usable_cores()
    room = psutil.virtual_memory().available // (2 * psutil.Process().memory_info().rss)
    return int(min(cores, 1 + room, _MOST_PROCESSES))


@contextlib.contextmanager
def started(arguments: Sequence[str]) -> Iterator[None]:
    """One `zoo search`. It shows nothing, since its trials are in the study for all to see."""
    process = subprocess.Popen(
        [sys.executable, "-m", "zoo.search", *arguments],
        env={**os.environ, _MARK: "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C reaches only its parent
    )
    with process:
        try:
            yield
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
            process.kill()


def follow_the_parent() -> bool:
    """Whether this is such a process. If so, it stops when its parent dies and its stdin closes."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if is_worker := _MARK in os.environ:
        threading.Thread(target=wait, daemon=True).start()
    return is_worker

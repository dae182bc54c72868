"""A second process that loads slow libraries on another core, and then runs functions with them.

A thread would not do, since an import holds Python's lock. The process only saves time: without
it, or once it has ended for any reason, the same functions run in the caller's process.
"""

import atexit
import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, ParamSpec, TypeVar

from zoo.base import runtime

_IDLE_SECONDS = 20  # a job that takes longer gains little, and has better uses for the memory
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as one; one.serve()"

_P = ParamSpec("_P")
_T = TypeVar("_T")

_lock = threading.Lock()
_process: "subprocess.Popen[bytes] | None" = None


def start(*warm_ups: Callable[[], None]) -> None:
    """It calls these functions at once, to load what the delegated ones will need."""
    global _process
    if _process or runtime.usable_cores() < 2:
        return
    with contextlib.suppress(OSError):
        _process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the caller
        )
        atexit.register(stop)
        _send(_process.stdin, warm_ups)


def stop() -> None:
    global _process
    process, _process = _process, None
    if process:
        with contextlib.suppress(OSError), process:
            process.kill()


def is_running() -> bool:
    return _process is not None and _process.poll() is None


def delegated(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """For a module's function that has no side effects, and whose module needs no TensorFlow."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        with _lock:
            if _process and _process.stdout:
                try:
                    _send(_process.stdin, (call, arguments, keywords))
                    result: _T = pickle.load(_process.stdout)
                    return result
                except Exception:  # if it was the function's own, it is raised again below
                    stop()
        return function(*arguments, **keywords)

    return call


def serve() -> None:
    """The second process. Any error ends it, as does the end of its caller."""
    calls, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no result
    with runtime.kept_for_good():
        for warm_up in pickle.load(calls):
            warm_up()
    while True:
        signal.alarm(_IDLE_SECONDS)  # which ends the process
        function, arguments, keywords = pickle.load(calls)
        signal.alarm(0)
        _send(results, function(*arguments, **keywords))


def _send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()

"""Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop at the next step."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

from zoo.run.request import TimeLimit

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(Exception):
    """A signal ended training, after a checkpoint was saved."""

    def __init__(self, signal_number: int, step: int, model_dir: str = "") -> None:
        super().__init__(
            f"Stopped and saved at step {step:,}; the same command goes on from there."
        )
        self.signal_number, self.step, self.model_dir = signal_number, step, model_dir
        self.exit_status = 128 + signal_number


class Left(Exception):
    """A signal ended a task of a cluster that had nothing to save."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Left the job; the same command joins it again.")
        self.exit_status = 128 + signal_number


class StopRequest:
    def __init__(self, time_limit: TimeLimit | None = None) -> None:
        self.signal_number: int | None = None
        self.time_limit = time_limit

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = {number: signal.signal(number, self._note) for number in filter(_is_ours, SIGNALS)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.signal_number == number == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self.signal_number = number


def _is_ours(number: int) -> bool:
    handler = signal.getsignal(number)
    if number == signal.SIGHUP:  # nohup ignores it, and to a server it may mean something else
        return handler == signal.SIG_DFL
    return handler is not None  # one that was set outside Python could not be put back

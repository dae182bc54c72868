"""A progress bar on a terminal or in a notebook, and plain lines anywhere else."""

import collections
import contextlib
import contextvars
import errno
import os
import sys
import time
from collections.abc import Iterator, Mapping

from tqdm import tqdm

from hooks.scalars import ScalarWindow
from hooks.training_monitor import Callback

_SECONDS_BETWEEN_LINES = 15.0
_ETA_SAMPLES = 600  # two minutes or more: long enough to take in evaluations

_bar_width = 0  # the columns of stderr's last line that a bar takes up
_is_silent = contextvars.ContextVar("is_silent", default=False)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Meanwhile this thread writes neither bars nor lines."""
    token = _is_silent.set(True)
    try:
        yield
    finally:
        _is_silent.reset(token)


def _write(text: str) -> None:
    if _is_silent.get():
        return
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EPIPE):
            raise
        # The terminal or pipe has closed, and the run must still be able to save.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _in_notebook() -> bool:
    """Its output is no terminal, but heeds a carriage return."""
    return type(sys.stderr).__module__.startswith("ipykernel")


def _draw_bar(text: str) -> None:
    global _bar_width
    _write(f"\r{text.ljust(_bar_width)}")
    _bar_width = len(text)


def write_line(text: str) -> None:
    """Writes a line to stderr in place of the progress bar, which is then drawn again below."""
    global _bar_width
    wipe = f"\r{' ' * _bar_width}\r" if _bar_width else ""
    _bar_width = 0
    _write(f"{wipe}{text}\n")


class ProgressBar(Callback):
    def __init__(self, total_steps: int | None) -> None:
        self._total = total_steps

    def on_start(self, step: int) -> None:
        self._times: collections.deque[tuple[float, int]] = collections.deque(maxlen=_ETA_SAMPLES)
        self._first_step = self._written_step = step
        self._next_line = 0.0
        self._status = ""

    def on_progress(self, step: int, window: ScalarWindow) -> None:
        if step == self._first_step:
            return
        now = time.monotonic()
        if step <= self._first_step + 2:
            self._times.clear()  # These steps build executors.
        self._times.append((now, step))
        self._status = f"loss {window.loss:.4g}"
        if window.examples_per_second:
            speed = window.examples_per_second
            self._status += f"  {speed:,.{0 if speed >= 10 else 2}f} examples/s"
        if sys.stderr.isatty() or _in_notebook():
            _draw_bar(self._bar(step))
        elif now >= self._next_line:
            write_line(f"{self._position(step)}  {self._status}{self._time_left()}")
            self._next_line, self._written_step = now + _SECONDS_BETWEEN_LINES, step

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        counts = ("examples", "tokens", "unknown_tokens")
        shown = [f"{name} {value:.4g}" for name, value in metrics.items() if name not in counts]
        write_line("  ".join([self._position(step), "evaluation:", *shown]))

    def on_end(self, step: int) -> None:
        if step != self._written_step:
            write_line(f"{self._position(step)}  {self._status}")

    def _position(self, step: int) -> str:
        return f"step {step:,}/{self._total:,}" if self._total else f"step {step:,}"

    def _time_left(self) -> str:
        (then, earlier), (now, step) = self._times[0], self._times[-1]
        if not self._total or step <= earlier or step >= self._total:
            return ""
        seconds = (self._total - step) * (now - then) / (step - earlier)
        return f"  {tqdm.format_interval(seconds + 0.5)} left"

    def _bar(self, step: int) -> str:
        width = _columns() - 1  # A full line would wrap.
        left, right = f"{self._position(step)} ", f" {self._status}{self._time_left()}"
        room = min(width - len(left) - len(right), 32)
        if not self._total or room < 7:
            return (left + right)[:width]
        blocks = "utf" in (sys.stderr.encoding or "").lower()
        bar = tqdm.format_meter(
            min(step, self._total), self._total, 0, room, ascii=not blocks, bar_format="|{bar}|"
        )
        return f"{left}{bar}{right}"


def _columns() -> int:
    if _in_notebook():  # whose descriptor is that of the server's terminal
        return 100
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80

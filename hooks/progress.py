"""A progress bar on a terminal or in a notebook, and plain lines anywhere else."""

import contextlib
import contextvars
import errno
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from tqdm import tqdm

from hooks import signals
from hooks.scalars import ScalarWindow
from hooks.training_monitor import Callback

_SECONDS_BETWEEN_LINES = 15.0
_WIDEST_BAR = 100

_T = TypeVar("_T")
_is_silent = contextvars.ContextVar("is_silent", default=False)


@contextlib.contextmanager
def silenced(is_wanted: bool = True) -> Iterator[None]:
    """Meanwhile this thread writes neither bars nor lines."""
    token = _is_silent.set(is_wanted or _is_silent.get())
    try:
        yield
    finally:
        _is_silent.reset(token)


@contextlib.contextmanager
def _unless_closed() -> Iterator[None]:
    """When the terminal or pipe has closed, the run must still be able to save."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EPIPE):
            raise
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


@_unless_closed()
def write_line(text: str) -> None:
    """Writes a line to stderr in place of the progress bar, which is then drawn again below."""
    if not _is_silent.get():
        tqdm.write(text, sys.stderr)
        sys.stderr.flush()


def counted(examples: Iterable[_T], total: int) -> Iterator[_T]:
    """Shows how many have gone by."""
    if sys.stderr.isatty() or _in_notebook():
        width = min(_columns(), _WIDEST_BAR) - 1
        yield from tqdm(
            examples, total=total, unit=" examples", ncols=width, disable=_is_silent.get()
        )
        return
    start = written = time.monotonic()
    for done, example in enumerate(examples, start=1):
        if (now := time.monotonic()) - written >= _SECONDS_BETWEEN_LINES or done == total:
            left = tqdm.format_interval((now - start) * (total - done) / done)
            write_line(f"example {done:,}/{total:,}  {left} left")
            written = now
        yield example


class ProgressBar(Callback):
    def __init__(self, total_steps: int | None) -> None:
        self._total = total_steps

    def on_start(self, step: int) -> None:
        self._first_step = self._written_step = step
        self._timed_from = (time.monotonic(), step)
        self._next_line = 0.0
        self._status = ""
        self._bar: tqdm | None = None

    def on_progress(self, step: int, window: ScalarWindow) -> None:
        if step == self._first_step:
            return
        now = time.monotonic()
        if step <= self._first_step + 2:  # These steps build executors.
            self._timed_from = (now, step)
        self._status = f"loss {window.loss:.4g}"
        if taken := (gauges := window.gauges).get(signals.ENVIRONMENT_STEPS):
            self._status = f"{taken:,.0f} environment steps"
            if signals.EPISODE_RETURN in gauges:
                self._status += f"  return {gauges[signals.EPISODE_RETURN]:.4g}"
        elif window.examples_per_second:
            speed = window.examples_per_second
            self._status += f"  {speed:,.{0 if speed >= 10 else 2}f} examples/s"
        status = self._status + self._time_left(now, step)
        if sys.stderr.isatty() or _in_notebook():
            self._draw(step, status)
        elif now >= self._next_line:
            write_line(f"{self._position(step)}  {status}")
            self._next_line, self._written_step = now + _SECONDS_BETWEEN_LINES, step

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        counts = ("examples", "tokens", "unknown_tokens", "episodes", "environment_steps")
        shown = [f"{name} {value:.4g}" for name, value in metrics.items() if name not in counts]
        write_line("  ".join([self._position(step), "evaluation:", *shown]))

    @_unless_closed()
    def on_end(self, step: int) -> None:
        if self._bar is not None:
            self._bar.close()
        if step != self._written_step:
            write_line(f"{self._position(step)}  {self._status}")

    def _position(self, step: int) -> str:
        return f"step {step:,}/{self._total:,}" if self._total else f"step {step:,}"

    def _time_left(self, now: float, step: int) -> str:
        then, earlier = self._timed_from
        if not self._total or step <= earlier or step >= self._total:
            return ""
        seconds = (self._total - step) * (now - then) / (step - earlier)
        return f"  {tqdm.format_interval(seconds + 0.5)} left"

    @_unless_closed()
    def _draw(self, step: int, status: str) -> None:
        if self._bar is None:
            place = {"file": sys.stderr, "position": 0, "nrows": 2, "leave": False}
            self._bar = tqdm(total=self._total, bar_format=" ", disable=_is_silent.get(), **place)
        bar = "|{bar}|" if self._total else ""
        self._bar.bar_format = f"{self._position(step)} {bar} {status}"
        self._bar.n = min(step, self._total or step)
        self._bar.ncols = min(_columns(), _WIDEST_BAR) - 1  # A full line would wrap.
        self._bar.refresh()


def _in_notebook() -> bool:
    """Its output is no terminal, but heeds a carriage return."""
    return type(sys.stderr).__module__.startswith("ipykernel")


def _columns() -> int:
    """tqdm's own answer hides the bar on a terminal that states no size, as a container's may."""
    if _in_notebook():  # whose descriptor is that of the server's terminal
        return _WIDEST_BAR
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80

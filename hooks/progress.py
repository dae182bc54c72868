"""A progress bar on a terminal, and plain lines anywhere else."""

import collections
import os
import sys
import time
from collections.abc import Mapping

from tqdm import tqdm

from hooks.watcher import Listener
from hooks.window import Window

_SECONDS_BETWEEN_LINES = 15.0
_TICKS_FOR_TIME_LEFT = 600  # two minutes or more: long enough to take in evaluations


class _Terminal:
    """There is one stderr, so there is one of these."""

    drawn = 0  # how many columns of the last line a bar takes up

    @classmethod
    def draw(cls, text: str) -> None:
        sys.stderr.write(f"\r{text.ljust(cls.drawn)}")
        sys.stderr.flush()
        cls.drawn = len(text)


def write_line(text: str) -> None:
    """Writes a line to stderr in place of the progress bar, which is then drawn again below."""
    wipe = f"\r{' ' * _Terminal.drawn}\r" if _Terminal.drawn else ""
    _Terminal.drawn = 0
    sys.stderr.write(f"{wipe}{text}\n")
    sys.stderr.flush()


class Progress(Listener):
    def __init__(self, total_steps: int | None) -> None:
        self._total = total_steps

    def on_start(self, step: int) -> None:
        self._ticks: collections.deque[tuple[float, int]] = collections.deque(
            maxlen=_TICKS_FOR_TIME_LEFT
        )
        self._first_step = self._written_step = step
        self._next_line = 0.0
        self._figures = ""

    def on_tick(self, step: int, window: Window) -> None:
        if step == self._first_step:
            return
        now = time.monotonic()
        if step <= self._first_step + 2:
            self._ticks.clear()  # These steps build executors.
        self._ticks.append((now, step))
        self._figures = f"loss {window.loss:.4g}"
        if window.examples_per_second:
            speed = window.examples_per_second
            self._figures += f"  {speed:,.{0 if speed >= 10 else 2}f} examples/s"
        if sys.stderr.isatty():
            _Terminal.draw(self._bar(step))
        elif now >= self._next_line:
            write_line(f"{self._position(step)}  {self._figures}{self._time_left()}")
            self._next_line, self._written_step = now + _SECONDS_BETWEEN_LINES, step

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        counts = ("examples", "tokens", "unknown_tokens")
        shown = [f"{name} {value:.4g}" for name, value in metrics.items() if name not in counts]
        write_line("  ".join([self._position(step), "evaluation:", *shown]))

    def on_end(self, step: int) -> None:
        if step != self._written_step:
            write_line(f"{self._position(step)}  {self._figures}")

    def _position(self, step: int) -> str:
        return f"step {step:,}/{self._total:,}" if self._total else f"step {step:,}"

    def _time_left(self) -> str:
        (then, earlier), (now, step) = self._ticks[0], self._ticks[-1]
        if not self._total or step <= earlier or step >= self._total:
            return ""
        seconds = (self._total - step) * (now - then) / (step - earlier)
        return f"  {tqdm.format_interval(seconds + 0.5)} left"

    def _bar(self, step: int) -> str:
        width = _columns() - 1  # A full line would wrap.
        left, right = f"{self._position(step)} ", f" {self._figures}{self._time_left()}"
        room = min(width - len(left) - len(right), 32)
        if not self._total or room < 7:
            return (left + right)[:width]
        blocks = "utf" in (sys.stderr.encoding or "").lower()
        bar = tqdm.format_meter(
            min(step, self._total), self._total, 0, room, ascii=not blocks, bar_format="|{bar}|"
        )
        return f"{left}{bar}{right}"


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80

"""A contender's side of the race: it trains for as long as it is asked, and is idle in between."""

import resource
import sys
from collections.abc import Callable
from typing import Any


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


class Rounds:
    """`exchange` sends a result, waits, and returns the next round's seconds, or 0 for the end.

    The first result comes after the first step. The round that follows is the warm-up, and goes on
    for at least `warm_up_steps`. With a `pace`, that many steps count as a second of a round.
    """

    def __init__(
        self,
        exchange: Callable[[dict[str, Any]], float],
        clock: Callable[[], float],
        warm_up_steps: int = 0,
        pace: int | None = None,
    ) -> None:
        self._pace = pace
        self._exchange, self._clock, self._steps_to_warm = exchange, clock, warm_up_steps
        self._steps, self._began, self._seconds = 0, 0.0, 0.0

    def __call__(self, steps: int) -> bool:
        """Counts steps that have ended, and says whether to go on."""
        self._steps += steps
        self._steps_to_warm -= steps
        elapsed = self._clock() - self._began
        progress = self._steps / self._pace if self._pace else elapsed
        if self._seconds and (progress < self._seconds or self._steps_to_warm > 0):
            return True
        result = {"steps": self._steps, "seconds": elapsed, "peak_megabytes": peak_megabytes()}
        self._seconds = self._exchange(result)
        self._steps, self._began = 0, self._clock()
        return bool(self._seconds)

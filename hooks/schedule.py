"""Which steps are recorded. It depends on the step alone, so a resumed run keeps to it."""

import dataclasses

# Most of what goes wrong in training shows early, so the defaults start dense.
_EARLY_SUMMARIES = (1, 10, 20, 30, 40, 50, 60, 80, 100, 150, 250, 350, 450)
_EARLY_HISTOGRAMS = (1, 10, 25, 50, 100, 200, 500, 1000)


@dataclasses.dataclass(frozen=True)
class Schedule:
    every: int
    also: tuple[int, ...]

    def __post_init__(self) -> None:
        if self.every < 1:
            raise ValueError(f"Steps between records must be at least 1, not {self.every}.")

    def next_after(self, step: int) -> int:
        regular = (step // self.every + 1) * self.every
        return min([regular, *(extra for extra in self.also if extra > step)])


def for_summaries(every: int | None, total_steps: int | None) -> Schedule:
    if every is not None:
        return Schedule(every, (1,))
    return Schedule(_round_up(max(100, (total_steps or 0) // 500)), _EARLY_SUMMARIES)


def for_histograms(every: int | None, total_steps: int | None) -> Schedule:
    last = (total_steps,) if total_steps else ()
    if every is not None:
        return Schedule(every, (1, *last))
    return Schedule(_round_up(max(500, (total_steps or 0) // 50)), _EARLY_HISTOGRAMS + last)


def _round_up(steps: int) -> int:
    """The next of 1, 2, 5, 10, 20, 50, ..."""
    power = 10 ** (len(str(steps)) - 1)
    return next(lead * power for lead in (1, 2, 5, 10) if lead * power >= steps)

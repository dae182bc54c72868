"""The values that `zoo search` may give each hparam. A model states its own around its defaults."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any


@dataclasses.dataclass(frozen=True)
class Range:
    """It holds whole numbers if both of its ends are."""

    low: float
    high: float
    log: bool = False  # whether each doubling is as likely as any other

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high


Space = Mapping[str, Range | Sequence[Any]]  # by hparam: a range, or the choices


def around(value: float | None, down: float, up: float | None = None) -> Range | Sequence[Any]:
    """From `down` times smaller to `up` times larger. What is turned off stays so."""
    if not value:
        return [value]
    low, high = (float(f"{one:.3g}") for one in (value / down, value * (up or down)))
    return Range(low, high, log=True)


def multiples(sizes: int | tuple[int, ...], *factors: float) -> Sequence[Any]:
    """Of one size, or of all the layers' sizes together."""
    if isinstance(sizes, int):
        return [max(2, round(sizes * factor)) for factor in factors]
    return [[max(2, round(size * factor)) for size in sizes] for factor in factors]


def of_the_update(hparams: Any) -> Space:
    """What suits any model, and is most of what fine-tuning leaves to choose."""
    return {
        "learning_rate": around(hparams.learning_rate, 4),
        "batch_size": multiples(hparams.batch_size, 0.5, 1, 2),
        "default_epochs": around(hparams.default_epochs, 1.5, 2),
    }

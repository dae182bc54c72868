"""How a text is continued. Importing this does not import TensorFlow."""

import dataclasses
import numbers
from typing import cast

from zoo.base.errors import ZooError

GENERATE = "generate"  # the signature
MOST_TOKENS = 10_000
_INT32 = 2**31 - 1

# The least and the most of each setting. The export checks the same.
RANGES: dict[str, tuple[float, float]] = {
    "length": (0, MOST_TOKENS),
    "temperature": (0.0, 100.0),
    "top_k": (0, _INT32),
    "top_p": (0.0, 1.0),
    "seed": (0, _INT32),
}


def requirement(name: str) -> str:
    least, most = RANGES[name]
    kind = "whole number" if isinstance(least, int) else "number"
    return f"{name} must be a {kind} from 0 to {most:,.0f}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampling:
    length: int = 100
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in RANGES.items():
            value = getattr(self, name)
            kind = numbers.Integral if isinstance(least, int) else numbers.Real
            if not (isinstance(value, kind) and least <= cast(float, value) <= most):
                raise ZooError(f"{requirement(name)}, not {value!r}")

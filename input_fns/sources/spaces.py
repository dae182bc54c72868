"""What an environment's observations and actions may be. This needs no Gymnasium."""

import dataclasses
import math

import numpy as np

ENVIRONMENT = "gym:"  # how the name of one begins
OBSERVATION, ACTION = "observation", "action"

_SMALLEST_GREY_IMAGE = 8


@dataclasses.dataclass(frozen=True)
class ValueSpace:
    """Arrays of one shape. Whole numbers between known bounds are discrete, unless an image."""

    shape: tuple[int, ...]
    dtype: str  # float32; int64 for discrete values; uint8 for pixels
    # Of each value, with both ends included. None is no bound, and observed numbers have none.
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()

    @property
    def is_discrete(self) -> bool:
        return self.dtype == "int64"

    @property
    def is_image(self) -> bool:
        is_grey = self.dtype == "uint8" and min(self.shape) >= _SMALLEST_GREY_IMAGE
        return not self.is_discrete and (len(self.shape) == 3 or (len(self.shape) == 2 and is_grey))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """float64, in the space's shape."""
        limits = (0, 255) if self.dtype == "uint8" else (-np.inf, np.inf)
        low, high = (
            np.reshape([limit if x is None else x for x in given or [None] * self.size], self.shape)
            for given, limit in zip((self.low, self.high), limits, strict=True)
        )
        return low.astype(float), high.astype(float)

    def counts(self) -> list[int]:
        """How many choices each discrete value has."""
        low, high = self.bounds()
        return [int(count) for count in np.ravel(high - low + 1)]

    def __str__(self) -> str:
        if self.is_discrete:
            return f"one of {' x '.join(f'{count:,}' for count in self.counts())} values"
        shape = " x ".join(map(str, self.shape or [1]))
        return f"an image of {shape}" if self.is_image else f"{shape} number{'s' * (self.size > 1)}"


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation: ValueSpace
    action: ValueSpace

    def __str__(self) -> str:
        return f"an observation is {self.observation}, and an action is {self.action}"

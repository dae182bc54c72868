"""Chooses one `Shading` for all the training images, so that each stays visible in 8 bits."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from input_fns.sources.images.formats import FULL_RANGE
from input_fns.sources.images.picture import Picture
from input_fns.sources.source import Shading

_BACKGROUNDS = (255, 0, 128, 64, 192)  # in order of preference
_CLEAR_CONTRAST, _NO_CONTRAST = 60, 4  # in levels of 255
_NO_DATA = 1e30  # maps mark a gap with the largest float


@dataclasses.dataclass(frozen=True, slots=True)
class _Look:
    """The visible values of one image that is deep, transparent or both."""

    path: str
    is_deep: bool
    is_transparent: bool
    low: float = 0
    high: float = 0
    usual_high: float = 0  # without the brightest few, which may be a sensor's hot pixels
    mean: float = math.nan  # if no pixel is visible
    deviation: float = 0

    def level(self, value: float, shading: Shading) -> float:
        black, white = shading.value_range or FULL_RANGE
        return min(255, max(0, (value - black) * 256 / (white - black))) if self.is_deep else value

    def contrast(self, shading: Shading) -> float:
        """The root mean square of its differences from the background."""
        mean = self.level(self.mean, shading)
        deviation = self.level(self.mean + self.deviation, shading) - mean
        return math.hypot(mean - shading.background, deviation)

    def is_lost(self, shading: Shading) -> bool:
        if self.is_transparent:
            return math.isnan(self.mean) or self.contrast(shading) < _NO_CONTRAST
        span = self.level(self.high, shading) - self.level(self.low, shading)
        is_burnt = self.mean > 2 * (shading.value_range or FULL_RANGE)[1]
        return is_burnt or (self.low < self.high and span < _NO_CONTRAST)


class ShadingSurvey:
    def __init__(self, pictures: Iterable[Picture] = ()) -> None:
        self._looks: list[_Look] = []
        self._count = 0
        for picture in pictures:
            self.add(picture)

    def add(self, picture: Picture) -> None:
        self._count += 1
        if picture.needs_shading():
            look = _look(picture.path, picture.samples())
            self._looks += [look] if look.is_deep or look.is_transparent else []

    def choose(self) -> Shading:
        value_range = _value_range([look for look in self._looks if look.is_deep])
        transparent = [look for look in self._looks if look.is_transparent]
        return min(
            (Shading(value_range, background) for background in _BACKGROUNDS),
            key=lambda shading: sum(one.contrast(shading) < _CLEAR_CONTRAST for one in transparent),
        )

    def warnings(self, shading: Shading) -> list[str]:
        lost = [look for look in self._looks if look.is_lost(shading)]
        if len(lost) <= self._count / 10:  # any set may have a few blank images
            return []
        black, white = shading.value_range or FULL_RANGE
        cause = f"transparent pixels are read as the grey level {shading.background} of 255"
        if not lost[0].is_transparent:
            cause = (
                f"its values run from {lost[0].low:g} to {lost[0].high:g}, while {black:g} is "
                f"read as black and {white:g} as white"
            )
        return [
            f"{lost[0].path} comes out nearly blank ({len(lost):,} of {self._count:,} images do), "
            f"since {cause}; save all images, in training and later, in the same way"
        ]


def _look(path: str, samples: np.ndarray) -> _Look:
    is_deep, is_transparent = samples.dtype != np.uint8, False
    if samples.shape[-1] in (2, 4):
        samples, alpha = samples[..., :-1], samples[..., -1]
        is_transparent = bool(alpha.min() < alpha.max() or not alpha.any())
        samples = samples[alpha > alpha.max() / 2] if is_transparent else samples
    values = samples.astype(np.float32).ravel()
    values = values[np.abs(values) < _NO_DATA]
    if not values.size:
        return _Look(path, is_deep, is_transparent)
    rank = max(0, values.size - 1 - samples.shape[-1] * 2 - values.size // 4096)
    usual_high = np.partition(values, rank)[rank]
    facts = values.min(), values.max(), usual_high, values.mean(), values.std(dtype=np.float64)
    return _Look(path, is_deep, is_transparent, *map(float, facts))


def _value_range(deep: list[_Look]) -> tuple[float, ...]:
    """That of the fewest bits which hold the values, unless they fill little of it."""
    if not deep:
        return ()
    low, high = min(look.low for look in deep), max(look.high for look in deep)
    usual_high = max(look.usual_high for look in deep)
    if 0 < usual_high - low < (high - low) / 16:
        high = usual_high
    white = 1.0 if high <= 1 else max(256.0, 2.0 ** math.ceil(math.log2(high)))
    is_narrow = low < 0 or high - low < white / 8
    return (low, high) if is_narrow and low < high else (0.0, white)

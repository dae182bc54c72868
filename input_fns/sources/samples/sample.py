"""What a sample is: a source that describes itself, with a fixed training and test part."""

import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from input_fns.sources.source import Part, Source

_Choice = TypeVar("_Choice")


class Sample(Source):
    description: str  # one line: what it is, and whose


def rows_of(part: Part, labels: np.ndarray) -> np.ndarray:
    """Row numbers. Every fifth example of each class is for testing."""
    is_test = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        is_test[np.flatnonzero(labels == label)[4::5]] = True
    return np.flatnonzero(is_test == (part == "test"))


def pick(choices: Sequence[_Choice], generator: random.Random) -> _Choice:
    # Of the module's functions, only `random` is promised to stay the same across Pythons.
    return choices[int(generator.random() * len(choices))]

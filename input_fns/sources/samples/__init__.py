"""Small data sets that need no download: `sample:NAME`, or `sample:NAME:PART`."""

import importlib
import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from input_fns.errors import DataError, closest
from input_fns.sources.source import Part, ReaderOptions, Source

NAMES = (
    "dialogues",
    "digits",
    "entities",
    "friends",
    "inflections",
    "phrases",
    "prose",
    "trees",
    "wine",
)
_MODULES = {"phrases": "tables", "wine": "tables"}  # the others have files of their own names
_Choice = TypeVar("_Choice")


def open_sample(name: str, options: ReaderOptions, part: Part) -> Source:
    spec = name.removeprefix("sample:")
    name, _, asked = spec.partition(":")
    if name not in NAMES:
        close = closest(name, NAMES, 0.5)
        advice = f"did you mean sample:{close}?" if close else f"choose from {', '.join(NAMES)}"
        raise DataError(f"sample:{spec}: no such sample; {advice}")
    if asked not in ("", "train", "test"):
        raise DataError(f"sample:{spec}: no such part; write sample:{name}:train or :test")
    # Imported by name, so that the digits do not wait for the table reader's libraries.
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    sample: Source = getattr(module, name.capitalize())(options, asked or part)
    return sample


def rows_of(part: Part, labels: np.ndarray) -> np.ndarray:
    """Row numbers. Every fifth example of each class is for testing."""
    is_test = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        is_test[np.flatnonzero(labels == label)[4::5]] = True
    return np.flatnonzero(is_test == (part == "test"))


def pick(choices: Sequence[_Choice], generator: random.Random) -> _Choice:
    # Of the module's functions, only `random` is promised to stay the same across Pythons.
    return choices[int(generator.random() * len(choices))]

"""What a peer is to train, and the ways in which it can be made faster."""

import dataclasses
import pickle
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Batch = dict[str, np.ndarray]
OnSteps = Callable[[int], bool]  # from how many steps were just taken to whether to go on


@dataclasses.dataclass(frozen=True)
class Outcome:
    parameters: int  # a bias that is only ever added to another is counted once
    loss: float


@dataclasses.dataclass(frozen=True)
class Job:
    model: str
    hparams: SimpleNamespace
    fitted: dict[str, Any]
    classes: int
    batches: list[Batch]  # our own, tokenised and padded, with their labels; images are bytes
    choices: frozenset[str] = frozenset()

    def save(self, path: Path) -> None:
        path.write_bytes(pickle.dumps(self))

    @staticmethod
    def load(path: Path, choices: frozenset[str]) -> "Job":
        with path.open("rb") as file:
            return dataclasses.replace(pickle.load(file), choices=choices)

    def shape(self, feature: str) -> tuple[int, ...]:
        return self.batches[0][feature].shape

    def typical_batch(self) -> Batch:
        """The one whose number of tokens is nearest to the mean."""
        tokens = np.array([np.sum(batch.get("length", 0)) for batch in self.batches])
        return self.batches[np.abs(tokens - tokens.mean()).argmin()]

    def one_of_each_shape(self) -> list[Batch]:
        return list({tuple(x.shape for x in b.values()): b for b in self.batches}.values())

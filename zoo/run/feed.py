"""Where a run's batches and evaluations come from."""

import abc
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import tensorflow as tf

from zoo.bridge.estimator import Estimator
from zoo.run.run import Run
from zoo.storage.checkpoints import Checkpoint

Hook: TypeAlias = tf.compat.v1.train.SessionRunHook


class CheckpointScorer(Protocol):
    def score(self, prefix: str) -> dict[str, Any]: ...

    def prepare(self) -> None:
        """Training has begun, so it may get ready in the background."""

    def close(self) -> None: ...


class Feed(abc.ABC):
    @abc.abstractmethod
    def fit(self, estimator: Estimator, run: Run, step: int, hooks: Sequence[Hook]) -> None:
        """Trains from `step`, where the folder's checkpoint stands, until a hook stops it."""

    def before_saving(self, session: tf.compat.v1.Session) -> None:  # noqa: B027
        """Puts into variables whatever else a run needs to resume."""

    @abc.abstractmethod
    def scorer(self, run: Run) -> CheckpointScorer:
        """For the figures that choose the best checkpoint."""

    @abc.abstractmethod
    def mistakes(self, run: Run, checkpoint: Checkpoint) -> Any:
        """JSON of what the head's sections of the report show, or None."""

    @abc.abstractmethod
    def trial_batches(self, run: Run) -> tf.data.Dataset:
        """Like those of training, to estimate its memory with."""

    @abc.abstractmethod
    def seconds_to_score(self, run: Run, step_seconds: float) -> float:
        """An estimate, from the time of a training step."""

    @abc.abstractmethod
    def describe(self, steps: int, is_validated: bool) -> str:
        """Completes "Training for so many steps, ..."."""

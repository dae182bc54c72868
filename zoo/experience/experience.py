"""What all agents share. They learn in rounds: some steps in the environment, then some updates."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import tensorflow as tf

from hooks.signals import Gauge
from input_fns.sources.source import Layout
from input_fns.sources.spaces import OBSERVATION, Spaces
from zoo.base.errors import ZooError
from zoo.experience.episodes import ParallelEpisodes, State
from zoo.hparams import HParams
from zoo.hparams.validation import Size

CHOICE, NEXT_OBSERVATION = "choice", "next_observation"
MOMENT = "moment"  # a feature while it acts: the environment's steps so far, to key its randomness

Batch = Mapping[str, np.ndarray]
# From observations to an `action` and its `choice` for each, and whatever else the agent notes.
Actor = Callable[[np.ndarray], dict[str, np.ndarray]]

_USUAL_MEMORY_BYTES = 1 << 28
_FOR_EXAMPLES_ONLY = ("dropout", "label_smoothing", "class_weights", "target_weights")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AgentHParams(HParams):
    hidden: tuple[Size, ...] = (64, 64)
    activation: Literal["relu", "tanh"] = "tanh"
    layer_norm: bool = False
    normalise_observations: bool = True  # vectors, by their running mean and deviation

    environments: Size = 8  # copies that step together
    round_steps: Size = 64  # of each copy, in a round
    episode_limit: Size | None = None  # None: the environment's own, or else 1,000 steps
    validation_episodes: Size = 20
    default_environment_steps: Size = 100_000  # without --environment_steps or --train_steps

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in filter(vars(self).get, _FOR_EXAMPLES_ONLY):
            raise ZooError(f"an agent has no use for the hparam {name}; leave it out")

    @property
    def round_size(self) -> int:
        return self.environments * self.round_steps


def memory_within_bounds(layout: Layout, hparams: Any) -> dict[str, Any]:
    """The default `memory_size` is lower for large observations, since checkpoints hold them."""
    size = layout.spaces.observation.bytes if layout.spaces else 1
    return {"memory_size": min(hparams.memory_size, max(1000, _USUAL_MEMORY_BYTES // size))}


@dataclasses.dataclass(frozen=True)
class Pace:
    first: int  # the environment's steps in the first round
    later: int  # and in each later one
    updates: int  # in every round

    def updates_within(self, environment_steps: int) -> int:
        """Of whole rounds."""
        if environment_steps < self.first:
            raise ZooError(
                f"--environment_steps={environment_steps} is less than the {self.first:,} of the "
                "first round; raise it, or lower the hparams that set a round's size"
            )
        return (1 + (environment_steps - self.first) // self.later) * self.updates

    def environment_steps_for(self, updates: int) -> int:
        return self.first + (updates - 1) // self.updates * self.later


@dataclasses.dataclass(frozen=True)
class Teachers:
    demonstrations: Batch | None = None  # of `observation` and `choice`
    expert: Actor | None = None


class Experience(abc.ABC):
    """A round's batches follow from its state and the random numbers alone, so a run can resume."""

    needs_teachers: ClassVar[bool] = False
    needs_discrete_actions: ClassVar[bool] = False

    def __init__(self, hparams: Any, spaces: Spaces, teachers: Teachers) -> None:
        self.hparams, self.spaces, self.teachers = hparams, spaces, teachers
        self.pace = self._pace()
        self.batches_in_a_round = self.pace.updates * hparams.accumulate_steps

    @abc.abstractmethod
    def _pace(self) -> Pace: ...

    @abc.abstractmethod
    def most_observations(self) -> int:
        """That it ever holds."""

    def specs(self) -> dict[str, tf.TensorSpec]:
        """Of a batch. Observations are the features of a model_fn, and the rest its labels."""
        seen, acted = self.spaces.observation, self.spaces.action
        return {
            OBSERVATION: tf.TensorSpec([None, *seen.shape], seen.dtype),
            CHOICE: tf.TensorSpec([None] if acted.is_discrete else [None, acted.size], acted.dtype),
        }

    @abc.abstractmethod
    def gather(self, episodes: ParallelEpisodes, actor: Actor) -> None:
        """Takes one round's steps."""

    @abc.abstractmethod
    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        """Those of the latest round."""

    def gauges(self) -> dict[str, Gauge]:
        """For the hooks."""
        return {}

    @abc.abstractmethod
    def state(self) -> State: ...

    @abc.abstractmethod
    def restore(self, state: State) -> None: ...

"""Seeded episodes of an environment."""

import collections
import enum
import logging
import math
from typing import Any, NamedTuple

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.environment import Environment

State = dict[str, np.ndarray]

_RECENT_EPISODES = 20

_log = logging.getLogger(__name__)


class Purpose(enum.IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


def episode_seed(purpose: Purpose, seed: int, number: int) -> int:
    """Below 2^31. Its remainder is its purpose, so no two purposes ever share an episode."""
    return (seed * 15_485_863 + number) % 2**29 * len(Purpose) + purpose


class Episode:
    """In one copy of the environment. The seed and the actions are enough to play it again."""

    def __init__(self, environment: Environment, copy: Any, seed: int) -> None:
        self.copy, self.seed, self._spec = copy, seed, environment.spec
        self._is_discrete = environment.spaces.action.is_discrete
        self.observation = copy.reset(seed=seed)[0]
        self.actions: list[Any] = []
        self.total = 0.0
        self.is_over = self.is_terminal = False

    def step(self, action: Any) -> float:
        """Returns the reward. An episode that is over but not terminal has met a time limit."""
        self.actions.append(action)
        action = int(action) if self._is_discrete else np.array(action)  # which it may overwrite
        self.observation, reward, is_terminal, is_cut, _ = self.copy.step(action)
        self.is_terminal, self.is_over = bool(is_terminal), bool(is_terminal or is_cut)
        reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        if not math.isfinite(reward):
            raise DataError(
                f"{self._spec}: gave the reward {reward} in step {len(self.actions):,} of the "
                f"episode with the seed {self.seed}; make every reward finite"
            )
        self.total += reward
        return reward


def observations_of(episodes: list[Episode], environment: Environment) -> np.ndarray:
    space = environment.spaces.observation
    try:
        stacked = np.array([one.observation for one in episodes], space.dtype)
        return stacked.reshape(len(episodes), *space.shape)
    except (TypeError, ValueError):
        raise DataError(
            f"{environment.spec}: gave an observation that is not {space}; make it agree with its "
            "observation_space"
        ) from None


class Consequences(NamedTuple):
    """Of one step of every copy."""

    rewards: list[float]
    is_over: list[bool]
    finals: dict[int, np.ndarray]  # by copy, the last observation where a time limit was met


class ParallelEpisodes:
    """Copies of an environment that step together. Each begins its next episode at once."""

    def __init__(self, environment: Environment, copies: int, limit: int | None, seed: int) -> None:
        self._environment, self._seed = environment, seed
        self.begun = self.steps = 0
        self._recent: collections.deque[float] = collections.deque(maxlen=_RECENT_EPISODES)
        self._episodes = [self._begin(environment.make(limit)) for _ in range(copies)]

    def _begin(self, copy: Any) -> Episode:
        self.begun += 1
        seed = episode_seed(Purpose.TRAINING, self._seed, self.begun - 1)
        return Episode(self._environment, copy, seed)

    def observations(self) -> np.ndarray:
        return observations_of(self._episodes, self._environment)

    @property
    def recent_return(self) -> float:
        return sum(self._recent) / len(self._recent) if self._recent else math.nan

    def step(self, actions: np.ndarray) -> Consequences:
        found = Consequences([], [], {})
        for index, episode in enumerate(self._episodes):
            found.rewards.append(episode.step(actions[index]))
            found.is_over.append(episode.is_over)
            if episode.is_over:
                if not episode.is_terminal:
                    found.finals[index] = observations_of([episode], self._environment)[0]
                self._recent.append(episode.total)
                self._episodes[index] = self._begin(episode.copy)
        self.steps += len(actions)
        return found

    def state(self) -> State:
        return {
            "counts": np.array([self.begun, self.steps]),
            "recent": np.array(self._recent),
            "seeds": np.array([one.seed for one in self._episodes]),
            "lengths": np.array([len(one.actions) for one in self._episodes]),
            "actions": np.array([action for one in self._episodes for action in one.actions]),
            "observations": self.observations(),
        }

    def restore(self, state: State) -> None:
        """Plays the unfinished episodes again, since an environment cannot be saved."""
        self.begun, self.steps = state["counts"].tolist()
        self._recent.extend(state["recent"].tolist())
        each = np.split(state["actions"], np.cumsum(state["lengths"])[:-1])
        for index, (seed, actions) in enumerate(zip(state["seeds"].tolist(), each, strict=True)):
            episode = Episode(self._environment, self._episodes[index].copy, seed)
            for action in actions:
                episode.step(action)
                if episode.is_over:
                    episode = self._begin(episode.copy)
                    break
            self._episodes[index] = episode
        if not np.array_equal(self.observations(), state["observations"], equal_nan=True):
            _log.warning(
                "%s does not repeat itself from the same seed and actions, so this run will "
                "differ from an unbroken one",
                self._environment.spec,
            )

    def close(self) -> None:
        for episode in self._episodes:
            episode.copy.close()

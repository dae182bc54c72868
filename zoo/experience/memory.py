"""The latest steps of parallel episodes, in a ring. Each observation is kept once."""

from typing import Any

import numpy as np

from input_fns.sources.spaces import ACTION, OBSERVATION
from zoo.experience.episodes import ParallelEpisodes, State
from zoo.experience.experience import Actor

_OF_THE_RING = ("time", "final_places", "finals")


class EpisodeMemory:
    """Its columns are [slots, copies, ...]. Times count each copy's steps from the run's start.

    It has `observation`, `reward`, `is_over`, `is_cut` (by a time limit) and all that the actor
    gives but the action.
    """

    def __init__(self, steps: int) -> None:
        self._slots = steps + 1  # the newest observation has no step yet
        self._columns: dict[str, np.ndarray] = {}
        self._finals: dict[int, dict[int, np.ndarray]] = {}  # by slot and copy
        self.time = 0

    @property
    def oldest(self) -> int:
        return max(0, self.time + 1 - self._slots)

    def record(self, episodes: ParallelEpisodes, actor: Actor, steps: int) -> None:
        observations = episodes.observations()
        for _ in range(steps):
            noted = actor(observations)
            rewards, is_over, finals = episodes.step(noted.pop(ACTION))
            is_cut = [copy in finals for copy in range(len(rewards))]
            ends = {"reward": rewards, "is_over": is_over, "is_cut": is_cut}
            self._write({OBSERVATION: observations, **noted, **ends})
            self._finals.pop(self.time % self._slots, None)
            if finals:
                self._finals[self.time % self._slots] = finals
            self.time += 1
            observations = episodes.observations()
        self._write({OBSERVATION: observations})

    def _write(self, step: dict[str, Any]) -> None:
        for name, values in step.items():
            if name not in self._columns:
                self._add_column(name, np.asarray([values]))
            self._columns[name][self.time % self._slots] = values

    def _add_column(self, name: str, first: np.ndarray) -> None:
        self._columns[name] = np.zeros((self._slots, *first.shape[1:]), first.dtype)
        self._columns[name][: len(first)] = first

    def at(self, name: str, times: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
        """Of every copy, unless `copies` names one for each time."""
        column = self._columns[name]
        if copies is not None:
            times, column = times * column.shape[1] + copies, column.reshape(-1, *column.shape[2:])
        return column.take(times % len(column), axis=0)

    def following(self, times: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """The observations that these steps led to. After a terminal step it is any other."""
        observations = self.at(OBSERVATION, times + 1, copies)
        for row in np.flatnonzero(self.at("is_cut", times, copies)):
            observations[row] = self._finals[times[row] % self._slots][copies[row]]
        return observations

    def state(self) -> State:
        places = [(slot, copy) for slot, finals in self._finals.items() for copy in finals]
        finals = [self._finals[slot][copy] for slot, copy in places]
        ring = zip(_OF_THE_RING, map(np.array, (self.time, places, finals)), strict=True)
        return {name: one[: self.time + 1] for name, one in self._columns.items()} | dict(ring)

    def restore(self, state: State) -> None:
        time, places, finals = (state[name] for name in _OF_THE_RING)
        self.time = int(time)
        for (slot, copy), observation in zip(places.tolist(), finals, strict=True):
            self._finals.setdefault(slot, {})[copy] = observation
        for name in (name for name in state if name not in _OF_THE_RING):
            self._add_column(name, state[name])

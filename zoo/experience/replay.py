"""Experience replay: batches are drawn from all the steps that the memory still has."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from hooks import signals
from input_fns.sources.spaces import OBSERVATION, Spaces
from zoo.experience.episodes import ParallelEpisodes, State
from zoo.experience.experience import (
    CHOICE,
    NEXT_OBSERVATION,
    Actor,
    AgentHParams,
    Batch,
    Experience,
    Pace,
    Teachers,
)
from zoo.experience.memory import EpisodeMemory
from zoo.hparams.validation import BelowOne, Count, Size


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayHParams(AgentHParams):
    discount: BelowOne = 0.99
    n_steps: Size = 3  # rewards in a return, before the network's estimate takes over
    memory_size: Size = 50_000  # steps, of all the copies together
    warmup_environment_steps: Count = 1000  # before the first round
    round_updates: Size = 16


class Replay(Experience):
    """Its actor notes whether a choice `is_greedy`.

    Labels: `choice`; the `return` of up to `n_steps` rewards, which stops before a choice that was
    not (Watkins, 1989); and the `discount` of the value of `next_observation`, which is 0 only
    after a terminal state.
    """

    hparams: ReplayHParams
    needs_discrete_actions = True

    def __init__(self, hparams: ReplayHParams, spaces: Spaces, teachers: Teachers) -> None:
        super().__init__(hparams, spaces, teachers)
        self._memory = EpisodeMemory(math.ceil(hparams.memory_size / hparams.environments))
        self._largest_reward = 0.0

    def _pace(self) -> Pace:
        hparams = self.hparams
        warmup = hparams.warmup_environment_steps // hparams.environments * hparams.environments
        return Pace(warmup + hparams.round_size, hparams.round_size, hparams.round_updates)

    def most_observations(self) -> int:
        return self.hparams.memory_size

    def specs(self) -> dict[str, tf.TensorSpec]:
        specs, number = super().specs(), tf.TensorSpec([None])
        return specs | {NEXT_OBSERVATION: specs[OBSERVATION], "return": number, "discount": number}

    def gather(self, episodes: ParallelEpisodes, actor: Actor) -> None:
        memory, start = self._memory, self._memory.time
        steps = self.pace.later if start else self.pace.first
        memory.record(episodes, actor, steps // self.hparams.environments)
        rewards = memory.at("reward", np.arange(max(start, memory.oldest), memory.time))
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        memory, shape = self._memory, (self.batches_in_a_round, self.hparams.batch_size)
        times = random.integers(memory.oldest, memory.time, shape)
        copies = random.integers(0, self.hparams.environments, shape)
        each = zip(times, copies, *self._returns(times, copies), strict=True)
        for first, copy, last, returns, discounts in each:
            yield {
                OBSERVATION: memory.at(OBSERVATION, first, copy),
                NEXT_OBSERVATION: memory.following(last, copy),
                CHOICE: memory.at(CHOICE, first, copy),
                "return": returns,
                "discount": discounts,
            }

    def _returns(self, times: np.ndarray, copies: np.ndarray) -> tuple[np.ndarray, ...]:
        """The last time in each, its discounted rewards, and the discount of what follows."""
        memory, discount = self._memory, self.hparams.discount
        last, returns = times.copy(), memory.at("reward", times, copies)
        for ahead in range(1, self.hparams.n_steps):
            goes_on = (last + 1 < memory.time) & ~memory.at("is_over", last, copies)
            goes_on &= memory.at("is_greedy", last + 1, copies)
            last += goes_on
            returns += goes_on * discount**ahead * memory.at("reward", last, copies)
        has_future = memory.at("is_cut", last, copies) | ~memory.at("is_over", last, copies)
        discounts = has_future * discount ** (last - times + 1)
        return last, returns.astype(np.float32), discounts.astype(np.float32)

    def gauges(self) -> dict[str, signals.Gauge]:
        return {signals.LARGEST_RETURN: lambda: self._largest_reward / (1 - self.hparams.discount)}

    def state(self) -> State:
        return self._memory.state() | {"largest_reward": np.array(self._largest_reward)}

    def restore(self, state: State) -> None:
        self._largest_reward = float(state.pop("largest_reward"))
        self._memory.restore(state)

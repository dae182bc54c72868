"""On-policy experience: each round learns from its own steps, and then forgets them."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from input_fns.sources.spaces import OBSERVATION, Spaces
from zoo.base.errors import ZooError
from zoo.experience.episodes import ParallelEpisodes, State
from zoo.experience.experience import (
    CHOICE,
    Actor,
    AgentHParams,
    Batch,
    Experience,
    Pace,
    Teachers,
)
from zoo.experience.memory import EpisodeMemory
from zoo.hparams.validation import NotNegative, Size, UpToOne

_FARTHEST_REWARD = 10.0  # once it is scaled
_OWN_STATE = ("advantages", "running", "moments")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RolloutHParams(AgentHParams):
    discount: UpToOne = 0.99
    gae_lambda: UpToOne = 0.95  # 1 gives Monte Carlo returns
    round_epochs: Size = 10
    scale_rewards: bool = True  # by the deviation of the discounted sums of rewards so far
    value_weight: NotNegative = 0.5
    entropy_weight: NotNegative = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size * self.accumulate_steps > self.round_size:
            raise ZooError(
                f"an update takes {self.batch_size * self.accumulate_steps:,} steps, and a round "
                f"has only {self.round_size:,}; lower batch_size, or raise environments or "
                "round_steps"
            )


def generalised_advantages(
    errors: np.ndarray, is_over: np.ndarray, discount: float, gae_lambda: float
) -> np.ndarray:
    """From temporal-difference errors [T, copies] (Schulman et al., 2016)."""
    advantages, carried = errors.copy(), discount * gae_lambda * ~is_over
    for time in reversed(range(len(errors) - 1)):
        advantages[time] += carried[time] * advantages[time + 1]
    return advantages


class Rollouts(Experience):
    """Its actor notes a `value` and a `log_probability`.

    Labels: `choice`, that `log_probability`, the `advantage`, standardised over the round, and
    the `return` for the value to learn.
    """

    hparams: RolloutHParams

    def __init__(self, hparams: RolloutHParams, spaces: Spaces, teachers: Teachers) -> None:
        super().__init__(hparams, spaces, teachers)
        self._memory = EpisodeMemory(hparams.round_steps)
        self._advantages = np.zeros(0)
        # Each copy's discounted sum of rewards, and the count, sum and squares of all those.
        self._running, self._moments = np.zeros(hparams.environments), np.zeros(3)

    def _pace(self) -> Pace:
        hparams, size = self.hparams, self.hparams.round_size
        return Pace(size, size, hparams.round_epochs * int(hparams.steps_for(size)))

    def most_observations(self) -> int:
        return 2 * self.hparams.round_size

    def specs(self) -> dict[str, tf.TensorSpec]:
        numbers = ("log_probability", "advantage", "return")
        return super().specs() | dict.fromkeys(numbers, tf.TensorSpec([None]))

    def gather(self, episodes: ParallelEpisodes, actor: Actor) -> None:
        hparams, memory = self.hparams, self._memory
        memory.record(episodes, actor, hparams.round_steps)
        times = np.arange(memory.oldest, memory.time)
        rewards, values, is_over, is_cut = (
            memory.at(name, times) for name in ("reward", "value", "is_over", "is_cut")
        )
        following = np.roll(values, -1, axis=0) * ~is_over
        is_unseen = is_cut.copy()  # by the actor: what a time limit or the round's end led to
        is_unseen[-1] |= ~is_over[-1]
        rows, copies = np.nonzero(is_unseen)
        if rows.size:
            following[rows, copies] = actor(memory.following(times[rows], copies))["value"]
        rewards = self._scaled(rewards, is_over) if hparams.scale_rewards else rewards
        errors = rewards + hparams.discount * following - values
        self._advantages = generalised_advantages(
            errors, is_over, hparams.discount, hparams.gae_lambda
        )

    def _scaled(self, rewards: np.ndarray, is_over: np.ndarray) -> np.ndarray:
        sums = np.empty_like(rewards)
        for time, kept in enumerate(self.hparams.discount * ~is_over):
            sums[time] = self._running + rewards[time]
            self._running = kept * sums[time]
        self._moments += sums.size, sums.sum(), np.square(sums).sum()
        mean, mean_square = self._moments[1:] / self._moments[0]
        # Where every episode is one step with the same reward, there is no deviation to go by.
        deviation = np.sqrt(max(mean_square - mean**2, 0.01 * mean_square)) or 1.0
        return np.clip(rewards / deviation, -_FARTHEST_REWARD, _FARTHEST_REWARD)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        hparams, memory, advantages = self.hparams, self._memory, self._advantages
        times = np.arange(memory.oldest, memory.time)
        steps = {name: memory.at(name, times) for name in (OBSERVATION, CHOICE, "log_probability")}
        standard = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        steps["advantage"] = standard.astype(np.float32)
        steps["return"] = (advantages + memory.at("value", times)).astype(np.float32)
        rows = {name: one.reshape(-1, *one.shape[2:]) for name, one in steps.items()}
        count = self.batches_in_a_round // hparams.round_epochs
        orders = (random.permutation(hparams.round_size) for _ in range(hparams.round_epochs))
        epochs = (order[: count * hparams.batch_size].reshape(count, -1) for order in orders)
        for chosen in itertools.chain.from_iterable(epochs):
            yield {name: one[chosen] for name, one in rows.items()}

    def state(self) -> State:
        own = zip(_OWN_STATE, (self._advantages, self._running, self._moments), strict=True)
        return self._memory.state() | dict(own)

    def restore(self, state: State) -> None:
        self._advantages, self._running, self._moments = map(state.pop, _OWN_STATE)
        self._memory.restore(state)

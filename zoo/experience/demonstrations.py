"""Observations with a teacher's actions: from a file, from an expert, or both.

With an expert this is DAgger (Ross et al., 2011). The learner acts, the expert says what it would
have done, and those pairs join all the earlier ones. With no file, the expert plays first.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from input_fns.sources.spaces import ACTION, OBSERVATION, Spaces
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
from zoo.hparams.validation import Size


@dataclasses.dataclass(frozen=True, kw_only=True)
class DemonstrationHParams(AgentHParams):
    round_updates: Size = 100
    memory_size: Size = 100_000  # of the expert's pairs; the oldest go first


class Demonstrations(Experience):
    """Labels: the teacher's `choice`."""

    hparams: DemonstrationHParams
    needs_teachers = True

    def __init__(self, hparams: DemonstrationHParams, spaces: Spaces, teachers: Teachers) -> None:
        super().__init__(hparams, spaces, teachers)
        self._gathered = {
            name: np.zeros([0, *spec.shape[1:]], spec.dtype.name)
            for name, spec in self.specs().items()
        }

    def _pace(self) -> Pace:
        size = self.hparams.round_size if self.teachers.expert else 0
        return Pace(size, size, self.hparams.round_updates)

    def most_observations(self) -> int:
        return self.hparams.memory_size if self.teachers.expert else 0

    def gather(self, episodes: ParallelEpisodes, actor: Actor) -> None:
        if (expert := self.teachers.expert) is None:
            return
        is_untaught = not episodes.steps and self.teachers.demonstrations is None
        pairs = [self._gathered]
        for _ in range(self.hparams.round_steps):
            taught = expert(observations := episodes.observations())
            episodes.step((taught if is_untaught else actor(observations))[ACTION])
            pairs.append({OBSERVATION: observations, CHOICE: taught[CHOICE]})
        self._gathered = {
            name: np.concatenate([one[name] for one in pairs])[-self.hparams.memory_size :]
            for name in self._gathered
        }

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        rows, given = self._gathered, self.teachers.demonstrations
        if given and self.teachers.expert:
            rows = {name: np.concatenate([given[name], one]) for name, one in rows.items()}
        elif given:
            rows = dict(given)
        shape = (self.batches_in_a_round, self.hparams.batch_size)
        for chosen in random.integers(0, len(rows[CHOICE]), shape):
            yield {name: one[chosen] for name, one in rows.items()}

    def state(self) -> State:
        return self._gathered

    def restore(self, state: State) -> None:
        self._gathered = state

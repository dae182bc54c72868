"""An environment of Gymnasium, which `gym:NAME` names."""

import dataclasses
import functools
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from input_fns.errors import DataError, cause_of, closest
from input_fns.sources.source import Column, ColumnSpec, Layout, Rows, Source
from input_fns.sources.spaces import ENVIRONMENT, OBSERVATION, Spaces, ValueSpace
from input_fns.sources.stream import digest_of

USUAL_EPISODE_LIMIT = 1000  # for an environment that has none of its own

_MOST_DISCRETE_VALUES = 100_000
_FIRST_OBSERVATIONS = 10


class Environment(Source):
    def __init__(self, spec: str) -> None:
        self.spec, self._id = spec, spec.removeprefix(ENVIRONMENT)
        if not spec.startswith(ENVIRONMENT):
            raise DataError(
                f"{spec}: an agent learns in an environment; name one, as in --data=gym:CartPole-v1"
            )
        try:
            import gymnasium
        except ImportError:
            raise DataError(
                f"{spec} needs Gymnasium; in your clone of Estimator Zoo, run pip install '.[gym]'"
            ) from None
        # Only a registered name will do. For `module:Name`, Gymnasium would import that module.
        if self._id not in gymnasium.registry:
            close = closest(self._id, gymnasium.registry, 0.6)
            raise DataError(
                f"{spec}: Gymnasium has no such environment; "
                + (f"did you mean {ENVIRONMENT}{close}? Otherwise " if close else "")
                + "name the module that registers it with --user_module"
            )
        self._gymnasium: Any = gymnasium
        self.name = re.sub(r"[^\w.-]+", "-", self._id)
        self.own_limit: int | None = gymnasium.spec(self._id).max_episode_steps

    def episode_limit(self, wanted: int | None) -> int:
        return wanted or self.own_limit or USUAL_EPISODE_LIMIT

    def make(self, episode_limit: int | None = None, **options: Any) -> Any:
        """A copy of its own, which the caller closes."""
        options = {"disable_env_checker": True, **options}
        with warnings.catch_warnings(record=True):  # such as that a later version exists
            return self._gymnasium.make(self._id, self.episode_limit(episode_limit), **options)

    @functools.cached_property
    def spaces(self) -> Spaces:
        """It also takes one step under Gymnasium's own checks."""
        try:
            with self.make(disable_env_checker=False) as copy, warnings.catch_warnings(record=True):
                found = Spaces(
                    self._observed(copy.observation_space), self._acted(copy.action_space)
                )
                copy.reset(seed=0)
                copy.action_space.seed(0)
                copy.step(copy.action_space.sample())
        except DataError:
            raise
        except (
            self._gymnasium.error.Error,
            AssertionError,
            ImportError,
            TypeError,
            ValueError,
        ) as e:
            raise DataError(f"{self.spec}: cannot start: {cause_of(e)}") from e
        return found

    def _observed(self, space: Any) -> ValueSpace:
        kinds = self._gymnasium.spaces
        if isinstance(space, kinds.Box | kinds.MultiBinary) and np.prod(space.shape) > 0:
            shape = tuple(map(int, space.shape))
            is_image = space.dtype == np.uint8 and shape and ValueSpace(shape, "uint8").is_image
            return ValueSpace(shape, "uint8" if is_image else "float32")
        if isinstance(space, kinds.Tuple) and all(isinstance(x, kinds.Discrete) for x in space):
            return self._discrete([x.start for x in space], [x.n for x in space])
        if isinstance(space, kinds.MultiDiscrete):
            return self._discrete(space.start, space.nvec)
        if isinstance(space, kinds.Discrete):
            return self._discrete(space.start, space.n)
        raise DataError(
            f"{self.spec}: its observations are a {type(space).__name__}, but an agent takes "
            "numbers, discrete values or an image; register it with a wrapper such as "
            "FlattenObservation in a --user_module"
        )

    def _acted(self, space: Any) -> ValueSpace:
        kinds = self._gymnasium.spaces
        if isinstance(space, kinds.Discrete):
            return self._discrete(space.start, space.n)
        if isinstance(space, kinds.Box) and np.issubdtype(space.dtype, np.floating):
            ends = (np.ravel(end).tolist() for end in (space.low, space.high))
            low, high = (tuple(x if abs(x) < 1e30 else None for x in end) for end in ends)
            return ValueSpace(tuple(map(int, space.shape)), "float32", low, high)
        raise DataError(
            f"{self.spec}: its actions are a {type(space).__name__}, but an agent's are Discrete "
            "or a Box of floats; register it with an ActionWrapper in a --user_module"
        )

    def _discrete(self, start: Any, count: Any) -> ValueSpace:
        if np.sum(count) > _MOST_DISCRETE_VALUES:
            raise DataError(
                f"{self.spec}: has a space of {np.sum(count):,} discrete values, over the limit of "
                f"{_MOST_DISCRETE_VALUES:,}; describe it by a few numbers instead"
            )
        low, high = np.ravel(start), np.ravel(start) + np.ravel(count) - 1
        return ValueSpace(np.shape(count), "int64", tuple(low.tolist()), tuple(high.tolist()))

    def require(self, wanted: Spaces, whose: str) -> None:
        if self.spaces != wanted:
            there = "the bounds differ" if str(wanted) == str(self.spaces) else wanted
            raise DataError(
                f"{self.spec}: {self.spaces}, but for {whose} {there}; name that run's environment "
                "with --data"
            )

    def fingerprint(self) -> str:
        """Its code cannot be seen, so this is of its name, its limit and its spaces."""
        return digest_of(json.dumps([self._id, self.own_limit, dataclasses.asdict(self.spaces)]))

    def survey(self, wanted: ColumnSpec) -> Layout:
        space = self.spaces.observation
        column = Column(OBSERVATION, OBSERVATION, shape=space.shape, dtype=space.dtype)
        return Layout(inputs=(column,), spaces=self.spaces)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        """The first observations of a few episodes."""
        assert layout.spaces
        self.require(layout.spaces, "the agent")
        with self.make() as copy:
            firsts = [np.array(copy.reset(seed=seed)[0]) for seed in range(_FIRST_OBSERVATIONS)]
        yield Rows({OBSERVATION: np.array(firsts, self.spaces.observation.dtype)})

"""An agent's batches and evaluations, which come from its environment."""

import contextlib
import dataclasses
import hashlib
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.observation import Observation
from input_fns.files import read_bytes
from input_fns.schema import Schema
from input_fns.sources import LabelledData, open_labelled
from input_fns.sources.environment import Environment
from input_fns.sources.spaces import ACTION, OBSERVATION
from input_fns.targets.action import Action
from zoo import models
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator, EstimatorSpec, RunConfig
from zoo.experience.episodes import ParallelEpisodes
from zoo.experience.experience import CHOICE, Actor, Batch, Experience, Teachers
from zoo.run import capacity
from zoo.run.acting import ActingHook, features_and_labels
from zoo.run.feed import Feed, Hook
from zoo.run.player import Player
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage.checkpoints import Checkpoint

_EVALUATIONS_IN_A_RUN = 20
_COPIES_WHILE_SAVING = 3  # of the experience


def check_flags(request: TrainRequest) -> None:
    """Refuses those that are not for this kind of model."""
    model = models.get(request.model)
    experience = model.experience
    teachers = [name for name in ("expert", "demonstrations") if getattr(request, name)]
    if teachers and not model.needs_teachers:
        able = models.those_that(lambda one: one.needs_teachers)
        raise ZooError(f"--{teachers[0]} is for --model={able}; name that, or leave the flag out")
    if experience is None:
        if request.environment_steps:
            raise ZooError("--environment_steps is for agents; use --train_steps or --epochs")
        return
    if model.needs_teachers and not teachers:
        raise ZooError(f"{request.model} needs --expert=RUN, --demonstrations=FILE or both")
    if request.demonstrations and not request.expert:
        if request.environment_steps:
            raise ZooError(
                "with --demonstrations alone, training takes no steps in the environment; use "
                "--train_steps or --epochs in place of --environment_steps"
            )
    elif request.epochs:
        raise ZooError("an environment has no epochs; use --environment_steps or --train_steps")
    for name in filter(vars(request).get, ("eval_data", "folds")):
        raise ZooError(f"an agent is validated on episodes with other seeds; leave out --{name}")


def teachers_named(request: TrainRequest) -> dict[str, Any]:
    """As a config keeps them: each is known by its content."""
    found: dict[str, Any] = {}
    if request.demonstrations:
        found["demonstrations"] = request.demonstrations, _opened(request).fingerprint
    if request.expert:
        index = read_bytes(f"{Run(request.expert).checkpoint().prefix}.index")  # it has checksums
        found["expert"] = request.expert, hashlib.sha256(index).hexdigest()
    return {name: {"source": one[0], "fingerprint": one[1]} for name, one in found.items()}


def _opened(request: TrainRequest) -> LabelledData:
    assert request.demonstrations
    wanted = models.get(request.model).columns(request.options)
    return open_labelled(request.demonstrations, request.options, wanted, "test")


def _demonstrations(request: TrainRequest, schema: Schema) -> Batch:
    assert isinstance(schema.target, Action)
    blocks = [rows.inputs for rows in _opened(request).source.read(schema.layout, labelled=True)]
    if not blocks or ACTION not in blocks[0]:
        raise ZooError(
            f"{request.demonstrations}: has no demonstrations; name a table whose columns are "
            "observation and action"
        )
    observations, actions = (np.concatenate([x[n] for x in blocks]) for n in (OBSERVATION, ACTION))
    return {OBSERVATION: observations, CHOICE: schema.target.choice_of(actions)}


def _expert(path: str, environment: Environment, target: Any) -> Actor:
    player = Player(run := Run(path), environment)
    with run.snapshot("best") as checkpoint:
        player.restore(checkpoint.prefix)

    def expert(observations: np.ndarray) -> dict[str, np.ndarray]:
        return {ACTION: (actions := player.act(observations)), CHOICE: target.choice_of(actions)}

    return expert


class EnvironmentFeed(Feed):
    def __init__(self, request: TrainRequest, data: LabelledData, schema: Schema) -> None:
        kind = models.get(request.model).experience
        assert kind and isinstance(data.source, Environment)
        self.environment, self._feature = data.source, schema.feature(Observation)
        if kind.needs_discrete_actions and not self.environment.spaces.action.is_discrete:
            able = models.those_that(
                lambda one: bool(one.experience and not one.experience.needs_discrete_actions)
            )
            raise ZooError(
                f"{data.spec}: its actions are continuous, and {request.model} chooses among "
                f"discrete ones; use {able}"
            )
        given = _demonstrations(request, schema) if request.demonstrations else None
        expert = _expert(request.expert, data.source, schema.target) if request.expert else None
        self.demonstrations = len(given[CHOICE]) if given else 0
        spaces, teachers = self.environment.spaces, Teachers(given, expert)
        self._new_experience = lambda hparams: kind(hparams, spaces, teachers)
        experience: Experience = self._new_experience(request.hparams)
        self._pace, self._specs = experience.pace, experience.specs()
        held = _COPIES_WHILE_SAVING * experience.most_observations() * spaces.observation.bytes
        capacity.check_bytes(held, "the agent's memory", "memory_size, environments or round_steps")

    def with_length(self, request: TrainRequest, is_new: bool) -> TrainRequest:
        """In updates, where it was asked for in the environment's steps or left to the default."""
        hparams: Any = request.hparams
        wanted, steps = request.environment_steps, request.train_steps
        if is_new and self._pace.later and not (wanted or steps):
            wanted = max(hparams.default_environment_steps, self._pace.first)
        steps = self._pace.updates_within(wanted) if wanted else steps
        every = request.eval_every
        if is_new and self._pace.later and steps and not every:
            rounds = math.ceil(steps / _EVALUATIONS_IN_A_RUN / self._pace.updates)
            every = rounds * self._pace.updates
        return dataclasses.replace(request, train_steps=steps, eval_every=every)

    def fit(self, estimator: Estimator, run: Run, step: int, hooks: Sequence[Hook]) -> None:
        hparams: Any = run.hparams
        seed, limit = run.config["seed"], hparams.episode_limit
        episodes = ParallelEpisodes(self.environment, hparams.environments, limit, seed)
        self._acting = ActingHook(self._feature, self._new_experience(hparams), episodes, seed)

        def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
            spec = estimator.model_fn(features, labels, mode, config)
            self._acting.outputs = spec.predictions
            return spec

        with contextlib.closing(episodes):
            acting = Estimator(model_fn, config=estimator.config)
            acting.train(self._acting.input_fn, [self._acting, *hooks])

    def before_saving(self, session: tf.compat.v1.Session) -> None:
        self._acting.before_saving(session)

    def scorer(self, run: Run) -> Player:
        return Player(run, self.environment)

    def mistakes(self, run: Run, checkpoint: Checkpoint) -> Any:
        with contextlib.closing(self.scorer(run)) as player:
            return player.animation(checkpoint.prefix)

    def trial_batches(self, run: Run) -> tf.data.Dataset:
        rows = run.hparams.batch_size
        zeros = {k: tf.zeros([rows, *one.shape[1:]], one.dtype) for k, one in self._specs.items()}
        return tf.data.Dataset.from_tensors(features_and_labels(self._feature, zeros))

    def seconds_to_score(self, run: Run, step_seconds: float) -> float:
        """As if every episode lasted to its limit."""
        hparams: Any = run.hparams
        limit, began = self.environment.episode_limit(hparams.episode_limit), time.monotonic()
        with self.environment.make() as copy:
            copy.reset(seed=0)
            for _ in range(timed := min(limit, 100)):
                if any(copy.step(copy.action_space.sample())[2:4]):
                    copy.reset()
        return (time.monotonic() - began) / timed * limit * hparams.validation_episodes

    def describe(self, steps: int, is_validated: bool) -> str:
        given = f"on {self.demonstrations:,} demonstrations"
        taken = f"with {self._pace.environment_steps_for(steps):,} steps in the environment"
        return " and ".join([given] * bool(self.demonstrations) + [taken] * bool(self._pace.later))

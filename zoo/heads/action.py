"""An agent's action. Its network brings the loss, and its score comes from playing episodes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from hooks import signals
from input_fns.features.observation import Observation
from input_fns.schema import DataSpec, Schema
from input_fns.sources.spaces import ACTION, OBSERVATION, Spaces
from input_fns.store.shards import Tensors
from input_fns.targets.action import Action
from zoo.display.markup import Markup, render
from zoo.experience.experience import CHOICE, MOMENT
from zoo.experience.rollouts import RolloutHParams
from zoo.heads.head import DEFAULT_SIGNATURE, Direction, Head, Json, Loss, Signature
from zoo.layers.dense import dense
from zoo.layers.observations import perceived, tower
from zoo.layers.policy import policy_of
from zoo.layers.randomness import step_key

DATA = DataSpec((Observation,), Action)


@dataclasses.dataclass(frozen=True, eq=False)
class Behaviour:
    """What an agent's network gives this head. Only training and its loss need the functions."""

    best: tf.Tensor  # the choices that it thinks best
    explore: Callable[[], Tensors]  # the `choice` to try, and all else that its experience needs
    loss: Callable[[Tensors], tf.Tensor]  # from the labels, the mean over the batch


class ActionHead(Head, name="action"):
    unit = "demonstrations"

    def _action_of(self, choices: tf.Tensor) -> tf.Tensor:
        assert isinstance(self.schema.target, Action)
        return self.schema.target.action_of(choices)

    def loss(self, hidden: Behaviour, labels: Tensors, hparams: Any, training: bool) -> Loss:
        rows, acting = tf.cast(tf.shape(labels[CHOICE])[0], tf.float32), None
        if training:
            acting = hidden.explore()
            acting[ACTION] = self._action_of(acting[CHOICE])
        return Loss(hidden.loss(labels), rows, predictions=acting)

    def signatures(self, hidden: Behaviour, hparams: Any) -> dict[str, Signature]:
        return {DEFAULT_SIGNATURE: Signature({ACTION: self._action_of(hidden.best)})}

    def directions(self) -> dict[str, Direction]:
        return {"mean_return": "max"}

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        return [render("episode.html", **mistakes) if mistakes else None]


def spaces_of(schema: Schema) -> Spaces:
    assert schema.layout.spaces
    return schema.layout.spaces


def moment_key(features: Tensors, name: str) -> tf.Tensor:
    """A random key that is another at each update, and at each step in the environment."""
    key = step_key(name)
    return key + features[MOMENT] * tf.constant([1, 0], tf.int64) if MOMENT in features else key


def actor_and_critic(
    features: Tensors,
    schema: Schema,
    hparams: RolloutHParams,
    training: bool,
    gain: Callable[[tf.Tensor, Tensors], tf.Tensor],
) -> Behaviour:
    """A policy and a value, which share only any convolutions.

    `gain` is what the policy is to raise, from the labels' log probabilities [B] and the labels.
    """
    spaces = spaces_of(schema)
    x = perceived(features[OBSERVATION], spaces.observation, hparams, training)
    policy = policy_of(tower(x, hparams, "policy"), spaces.action)

    @functools.cache
    def value() -> tf.Tensor:
        y = dense(tower(x, hparams, "value"), 1, "value/output")
        return tf.squeeze(tf.cast(y, tf.float32), axis=1)

    def explore() -> Tensors:
        choice = policy.sample(moment_key(features, CHOICE))
        return {CHOICE: choice, "log_probability": policy.log_probability(choice), "value": value()}

    def loss(labels: Tensors) -> tf.Tensor:
        of_policy = -tf.reduce_mean(gain(policy.log_probability(labels[CHOICE]), labels))
        of_value = tf.reduce_mean(tf.math.squared_difference(value(), labels["return"]))
        signals.record_loss("policy", of_policy)
        signals.record_loss("value", of_value)
        signals.record_gauge(signals.RANDOMNESS, policy.randomness())
        total = of_policy + hparams.value_weight * of_value
        return total - hparams.entropy_weight * policy.entropy if hparams.entropy_weight else total

    return Behaviour(policy.best(), explore, loss)

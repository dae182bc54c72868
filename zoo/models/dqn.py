"""Deep Q-learning (Mnih et al., 2015), with the double estimate of van Hasselt et al. (2016).

The dueling head is that of Wang et al. (2016).
"""

import contextlib
import dataclasses
from typing import Any, Literal

import tensorflow as tf

from hooks import signals
from input_fns.schema import Schema
from input_fns.sources.source import Layout
from input_fns.sources.spaces import OBSERVATION, Spaces
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.experience.experience import CHOICE, NEXT_OBSERVATION, memory_within_bounds
from zoo.experience.replay import Replay, ReplayHParams
from zoo.heads.action import DATA, Behaviour, moment_key, spaces_of
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Space, around
from zoo.hparams.validation import Size, UpToOne
from zoo.layers.dense import dense, noisy_dense
from zoo.layers.observations import perceived, tower
from zoo.layers.policy import epsilon_greedy
from zoo.layers.target_network import target_network
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class DqnHParams(ReplayHParams):
    double_q: bool = True  # the network chooses the next action, and the target network values it
    dueling: bool = True
    noisy_layers: bool = False  # it then explores by their noise, and not by random actions
    target_every: Size = 50  # updates between copies to the target network
    # The share of random actions falls from 1 to the first, over this fraction of the run.
    final_exploration: UpToOne = 0.05
    exploration_fraction: UpToOne = 0.2

    hidden: tuple[Size, ...] = (128, 128)
    activation: Literal["relu", "tanh"] = "relu"
    layer_norm: bool = True
    environments: int = 4
    round_steps: int = 8
    batch_size: int = 128
    learning_rate: float = 1e-3
    lr_decay: Decay = "linear"
    clip_threshold: float = 100.0


def q_values(
    features: Tensors, name: str, spaces: Spaces, hparams: DqnHParams, training: bool
) -> tf.Tensor:
    """float32 [B, actions], for the observations of that name."""

    def layer(x: tf.Tensor, units: int, layer_name: str) -> tf.Tensor:
        if not hparams.noisy_layers:
            return dense(x, units, layer_name)
        key = moment_key(features, f"{name}/{layer_name}") if training else None
        return noisy_dense(x, units, layer_name, key)

    updates = name == OBSERVATION
    x = perceived(features[name], spaces.observation, hparams, training, updates=updates)
    x, actions = tower(x, hparams, "q", layer), spaces.action.counts()[0]
    q = tf.cast(layer(x, actions + hparams.dueling, "logits"), tf.float32)
    if not hparams.dueling:
        return q
    # The first output is the state's value, and the others lose their mean: one linear map.
    return tf.matmul(q, tf.concat([tf.ones([1, actions]), tf.eye(actions) - 1 / actions], axis=0))


def network(features: Tensors, schema: Schema, hparams: DqnHParams, mode: str) -> Behaviour:
    spaces, training = spaces_of(schema), mode == ModeKeys.TRAIN
    q = q_values(features, OBSERVATION, spaces, hparams, training)
    best = tf.argmax(q, axis=1)

    def explore() -> Tensors:
        choice, steps = best, hparams.exploration_fraction * (hparams.total_steps or 0)
        if not hparams.noisy_layers:
            key = moment_key(features, CHOICE)
            choice = epsilon_greedy(best, q.shape[1], hparams.final_exploration, steps, key)
        return {CHOICE: choice, "is_greedy": tf.equal(choice, best)}

    def chosen(values: tf.Tensor, choices: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values * tf.one_hot(choices, q.shape[1]), axis=1)

    def following() -> tf.Tensor:
        with tf.compat.v1.variable_scope(tf.compat.v1.get_variable_scope(), reuse=True):
            return q_values(features, NEXT_OBSERVATION, spaces, hparams, training)

    def loss(labels: Tensors) -> tf.Tensor:
        # An evaluation restores no copy, so there the network is its own target.
        with target_network(hparams.target_every) if training else contextlib.nullcontext():
            lagging = following()
        value = chosen(lagging, tf.argmax(following() if hparams.double_q else lagging, axis=1))
        estimate = chosen(q, labels[CHOICE])
        signals.record_gauge(signals.Q_VALUE, tf.reduce_mean(estimate))
        error = tf.abs(estimate - tf.stop_gradient(labels["return"] + labels["discount"] * value))
        near = tf.minimum(error, hparams.huber_delta)
        return tf.reduce_mean(near * (error - 0.5 * near))

    return Behaviour(best, explore, loss)


def defaults_for(layout: Layout, hparams: DqnHParams) -> dict[str, Any]:
    """Discrete states share nothing, so a return that follows an old policy misleads for long."""
    is_discrete = layout.spaces and layout.spaces.observation.is_discrete
    return {**memory_within_bounds(layout, hparams), "n_steps": 1 if is_discrete else 3}


def search_space(layout: Layout, hparams: DqnHParams) -> Space:
    return {
        "learning_rate": around(hparams.learning_rate, 4),
        "discount": [0.9, 0.95, 0.98, 0.99, 0.995],
        "n_steps": [1, 3, 5, 10],
        "target_every": sorted({15, 50, 200, hparams.target_every}),
        "exploration_fraction": around(hparams.exploration_fraction, 3),
    }


model_fn = with_head(network, DATA)

MODEL = Model(
    summary="an agent for discrete actions, which needs few steps in its environment",
    model_fn=model_fn,
    hparams=DqnHParams,
    hparams_sets={"tiny": {"hidden": [32], "batch_size": 32, "learning_rate": 5e-3,
                           "target_every": 25, "warmup_environment_steps": 200,
                           "validation_episodes": 5, "default_environment_steps": 3000}},
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    experience=Replay,
    offline_data="gym:CartPole-v1",
    is_specialist=True,
)  # fmt: skip

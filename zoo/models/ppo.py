"""Proximal policy optimisation (Schulman et al., 2017), for discrete and continuous actions."""

import dataclasses
from typing import Literal

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.experience.rollouts import RolloutHParams, Rollouts
from zoo.heads.action import DATA, Behaviour, actor_and_critic
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Range, Space, around
from zoo.hparams.validation import Quantity
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class PpoHParams(RolloutHParams):
    clip_range: Quantity = 0.2  # how far the ratio of probabilities may gain by leaving 1

    activation: Literal["relu", "tanh"] = "relu"
    layer_norm: bool = True
    round_steps: int = 128
    gae_lambda: float = 0.9
    entropy_weight: float = 0.01
    batch_size: int = 128
    learning_rate: float = 1e-3
    lr_decay: Decay = "linear"
    epsilon: float = 1e-5


def network(features: Tensors, schema: Schema, hparams: PpoHParams, mode: str) -> Behaviour:
    def clipped_objective(log_probability: tf.Tensor, labels: Tensors) -> tf.Tensor:
        ratio = tf.exp(log_probability - labels["log_probability"])
        clipped = tf.clip_by_value(ratio, 1 - hparams.clip_range, 1 + hparams.clip_range)
        return tf.minimum(ratio * labels["advantage"], clipped * labels["advantage"])

    return actor_and_critic(features, schema, hparams, mode == ModeKeys.TRAIN, clipped_objective)


def search_space(layout: Layout, hparams: PpoHParams) -> Space:
    return {
        "learning_rate": around(hparams.learning_rate, 4),
        "discount": [0.9, 0.95, 0.98, 0.99, 0.995],
        "gae_lambda": Range(0.8, 0.98),
        "entropy_weight": [0.0, 0.003, 0.01, 0.03],
    }


model_fn = with_head(network, DATA)

MODEL = Model(
    summary="an agent for discrete or continuous actions; the one to try first",
    model_fn=model_fn,
    hparams=PpoHParams,
    hparams_sets={"tiny": {"hidden": [32], "round_steps": 32, "round_epochs": 4,
                           "learning_rate": 5e-3, "validation_episodes": 5,
                           "default_environment_steps": 10_000}},
    search_space=search_space,
    data=DATA,
    experience=Rollouts,
    default_for=("environment",),
    offline_data="gym:CartPole-v1",
    is_specialist=True,
)  # fmt: skip

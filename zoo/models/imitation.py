"""Behavioural cloning: a policy learns to make a teacher's actions likely.

With `--expert` its pairs are gathered by DAgger.
"""

import dataclasses

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.sources.source import Layout
from input_fns.sources.spaces import OBSERVATION
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.experience.demonstrations import DemonstrationHParams, Demonstrations
from zoo.experience.experience import CHOICE, memory_within_bounds
from zoo.heads.action import DATA, Behaviour, spaces_of
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Space, around, multiples
from zoo.layers.observations import perceived, tower
from zoo.layers.policy import policy_of
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImitationHParams(DemonstrationHParams):
    environments: int = 4
    default_environment_steps: int = 10_000
    batch_size: int = 128
    learning_rate: float = 3e-3
    lr_decay: Decay = "linear"
    # With demonstrations alone, the run is the longer of these two.
    default_epochs: float = 20.0
    min_steps: int = 2000


def network(features: Tensors, schema: Schema, hparams: ImitationHParams, mode: str) -> Behaviour:
    spaces = spaces_of(schema)
    x = perceived(features[OBSERVATION], spaces.observation, hparams, mode == ModeKeys.TRAIN)
    policy = policy_of(tower(x, hparams, "policy"), spaces.action)
    best = policy.best()

    def loss(labels: Tensors) -> tf.Tensor:
        if spaces.action.is_discrete:
            return -tf.reduce_mean(policy.log_probability(labels[CHOICE]))
        # A teacher has no noise, so a learnt deviation would shrink without end.
        return tf.reduce_mean(tf.math.squared_difference(best, labels[CHOICE]))

    return Behaviour(best, lambda: {CHOICE: best}, loss)


def search_space(layout: Layout, hparams: ImitationHParams) -> Space:
    return {
        "learning_rate": around(hparams.learning_rate, 4),
        "hidden": multiples(hparams.hidden, 0.5, 1, 2, 4),
    }


model_fn = with_head(network, DATA)

MODEL = Model(
    summary="an agent that copies demonstrations, or another agent",
    model_fn=model_fn,
    hparams=ImitationHParams,
    hparams_sets={"tiny": {"hidden": [32], "round_updates": 20, "learning_rate": 1e-2,
                           "validation_episodes": 5, "default_environment_steps": 2000,
                           "min_steps": 200}},
    defaults_for=memory_within_bounds,
    search_space=search_space,
    data=DATA,
    experience=Demonstrations,
    default_for=("environment with a teacher",),
    offline_data="gym:CartPole-v1",
    is_specialist=True,
)  # fmt: skip

"""REINFORCE (Williams, 1992): the policy gradient, with a learnt value as its baseline.

Returns are sums of the real rewards. The baseline stands in only for those beyond a time limit or
the end of a round.
"""

import dataclasses

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.experience.rollouts import RolloutHParams, Rollouts
from zoo.heads.action import DATA, Behaviour, actor_and_critic
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Space, around
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReinforceHParams(RolloutHParams):
    gae_lambda: float = 1.0
    round_epochs: int = 1
    environments: int = 4
    round_steps: int = 128
    batch_size: int = 512  # the whole round, so that the gradient is that of the policy that played
    entropy_weight: float = 0.01
    learning_rate: float = 3e-3
    lr_decay: Decay = "linear"
    default_environment_steps: int = 500_000


def network(features: Tensors, schema: Schema, hparams: ReinforceHParams, mode: str) -> Behaviour:
    def score_function(log_probability: tf.Tensor, labels: Tensors) -> tf.Tensor:
        return log_probability * labels["advantage"]

    return actor_and_critic(features, schema, hparams, mode == ModeKeys.TRAIN, score_function)


def search_space(layout: Layout, hparams: ReinforceHParams) -> Space:
    return {
        "learning_rate": around(hparams.learning_rate, 4),
        "discount": [0.9, 0.95, 0.98, 0.99, 0.995],
        "entropy_weight": around(hparams.entropy_weight, 5),
    }


model_fn = with_head(network, DATA)

MODEL = Model(
    summary="an agent that follows the plain policy gradient",
    model_fn=model_fn,
    hparams=ReinforceHParams,
    hparams_sets={"tiny": {"hidden": [32], "round_steps": 32, "batch_size": 128,
                           "learning_rate": 1e-2, "validation_episodes": 5,
                           "default_environment_steps": 20_000}},
    search_space=search_space,
    data=DATA,
    experience=Rollouts,
    offline_data="gym:CartPole-v1",
    is_specialist=True,
)  # fmt: skip

"""ADEM (Lowe et al., 2017) scores a response r' to a context c, given a reference r:

    score = (cᵀ M r' + rᵀ N r' - alpha) / beta

The vectors come from a frozen sentence encoder. M and N start as the identity, and an L1 penalty
holds them near it. Here alpha and a beta for each term are learnt, as the head's last layer.
"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

import tensorflow as tf
from annotated_types import Ge, Le

from input_fns.features.dialogue import ROLES, TEXT_ROLES, Dialogue
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.regression import Quantity
from zoo.backbones.backbone import Backbone, Blocks, at_own_rate
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import Optimizer, VariableGroup
from zoo.hparams.space import Space, around, of_the_update
from zoo.hparams.train_op import Clip
from zoo.hparams.validation import NotNegative
from zoo.layers.frozen import from_cache
from zoo.layers.variables import constant, variable
from zoo.models import Model

_SPREAD = 0.2  # about that of the cosines between sentences
# An encoder that learns needs Adam, which moves every entry of the matrices at its full rate.
_TUNING = {
    "optimizer": "adam",
    "learning_rate": 0.02,
    "clip": "global_norm",
    "groups": (VariableGroup(pattern="context|reference", learning_rate_factor=0.01),),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdemHParams(EncoderHParams):
    l1: NotNegative = 2e-4
    context_turns: Annotated[int, Ge(1), Le(100)] = 1  # the last lines of the context

    encoder_learning_rate: NotNegative = 1e-3  # if it learns; a checkpoint has its own

    tune_blocks: Blocks = 0
    optimizer: Optimizer = "momentum"
    learning_rate: float = 4e-3
    clip: Clip = "none"
    dropout: float = 0.0
    attention_dropout: float = 0.0
    default_epochs: float = 10.0
    min_steps: int = 200

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        if backbone is None:
            return {**_TUNING, "tune_blocks": "all"}
        rate = backbone.learning_rate(self)
        return {} if self.is_frozen else {**_TUNING, "encoder_learning_rate": rate}

    def for_examples(self, examples: int) -> "AdemHParams":
        return at_own_rate(super().for_examples(examples), Bert.scope, self.encoder_learning_rate)


def defaults_for(layout: Layout, hparams: AdemHParams) -> Mapping[str, Any]:
    return {} if hparams.pretrained else {"pretrained": "sentence-transformers/all-MiniLM-L6-v2"}


def sentence_vectors(
    features: Tensors, texts: Dialogue, hparams: AdemHParams, training: bool
) -> tf.Tensor:
    """[B, 3 * size]: those of the context, the reference and the response, each of length 1."""
    each = [features[f"{role}_ids"] for role in ROLES]
    steps = tf.reduce_max([tf.shape(ids)[1] for ids in each])
    ids = tf.concat([tf.pad(ids, [[0, 0], [0, steps - tf.shape(ids)[1]]]) for ids in each], axis=0)
    length = tf.concat([features[f"{role}_length"] for role in ROLES], axis=0)
    vectors = encode(ids, length, texts, hparams, training).sentence_embedding(length)
    return tf.concat(tf.split(tf.cast(vectors, tf.float32), len(ROLES)), axis=1)


def network(features: Tensors, schema: Schema, hparams: AdemHParams, mode: str) -> Hidden:
    vectors = sentence_vectors(features, schema.feature(Dialogue), hparams, mode == ModeKeys.TRAIN)
    context, reference, response = tf.split(from_cache(features, vectors), len(ROLES), axis=1)
    size, terms, penalty = response.shape[1], [], 0.0
    for name, other in (("context", context), ("reference", reference)):
        # The matrix less the identity. Its last row meets a 1, and so rates the response alone.
        change = variable(f"{name}/kernel", [size + 1, size], constant(0.0))
        mapped = other + tf.pad(other, [[0, 0], [0, 1]], constant_values=1) @ change
        terms.append(tf.reduce_sum(mapped * response, axis=1))
        penalty += hparams.l1 * tf.reduce_sum(tf.abs(change))
    return Hidden(tf.stack(terms, axis=1) / _SPREAD, penalty=penalty, frozen=vectors)


def search_space(layout: Layout, hparams: AdemHParams) -> Space:
    return {**of_the_update(hparams), "l1": around(hparams.l1, 30), "context_turns": [1, 2, 4]}


DATA = DataSpec((Dialogue,), Quantity, text_roles=TEXT_ROLES)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a dialogue's context, a response, a reference and the response's score",
    model_fn=model_fn,
    network=network,
    backbone=Bert,
    hparams=AdemHParams,
    hparams_sets={
        "tiny": {"pretrained": None, "layers": 1, "hidden_size": 32, "heads": 2, "ema_decay": 0.9,
                 "encoder_learning_rate": 3e-3, "lr_decay": "constant", "warmup_fraction": None},
    },
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    default_for=("dialogues",),
    offline_data="sample:dialogues",
    is_specialist=True,
)  # fmt: skip

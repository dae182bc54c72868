"""A dependency parser with biaffine scoring (Dozat and Manning, 2017), which also tags.

One encoder feeds both, so the parser needs no tags as input.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.features.token_pieces import TokenPieces
from input_fns.features.tokens import Tokens
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.tree import Trees
from zoo.backbones.bert import Bert
from zoo.backbones.token_encoder import TokenEncoderHParams, encode_tokens
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.model_fn import with_head
from zoo.heads.tree import HiddenTree, within_limits
from zoo.hparams import Decay
from zoo.hparams.validation import Size
from zoo.kernels.product import matmul
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.variables import constant, normal, variable
from zoo.models import Model

_FINE_TUNING = {
    "encoder": "bert",
    "learning_rate": 2e-3,
    "beta2": 0.99,
    "dropout": 0.15,
    "warmup_fraction": 0.1,
    "default_epochs": 6.0,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ParserHParams(TokenEncoderHParams):
    arc_size: Size = 256
    relation_size: Size = 64

    units: tuple[Size, ...] = (200, 200, 200)
    embedding_size: int = 100
    character_size: int = 32
    character_filters: int = 128
    batch_size: int = 32
    learning_rate: float = 3e-3
    beta2: float = 0.95
    lr_decay: Decay = "linear"
    warmup_fraction: float | None = 0.02
    dropout: float = 0.3
    word_dropout: float = 0.1
    rare_word_dropout: float = 0.5
    default_epochs: float = 20.0
    min_steps: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in filter(vars(self).get, ("class_weights", "label_smoothing")):
            raise ZooError(f"a parser has no {name}")


def defaults_for(layout: Layout, hparams: ParserHParams) -> Mapping[str, Any]:
    return _FINE_TUNING if hparams.pretrained else {}


def network(features: Tensors, schema: Schema, hparams: ParserHParams, mode: str) -> HiddenTree:
    training, length = mode == ModeKeys.TRAIN, features["length"]
    x, packing, frozen = encode_tokens(features, schema, hparams, training)  # [N words, units]

    def view(size: int, name: str) -> tf.Tensor:
        y = tf.nn.leaky_relu(dense(x, size, name), 0.1)
        return tf.cast(dropout(y, hparams.dropout, training, name), tf.float32)

    def as_heads(size: int, name: str) -> tf.Tensor:
        """[B, 1 + T, size]: the root, and then the words."""
        root = tf.tile(variable(f"{name}/root", [1, 1, size], normal(0.1)), [packing.batch, 1, 1])
        return tf.concat([root, packing.unpack(view(size, name))], axis=1)

    # The score of an arc is (U dependent + u) · head.
    size, zeros = hparams.arc_size, constant(0.0)
    queries = packing.unpack(dense(view(size, "arc_dependent"), size, "arcs", initializer=zeros))
    with within_limits(packing, mode):
        arcs = matmul(queries, as_heads(size, "arc_head"), transpose_b=True)  # [B, T, 1 + T]

    # That of a relation is [dependent, 1] U [head, 1], with another U for each.
    size, count = hparams.relation_size, len(schema.target.labels)
    dependents, candidates = view(size, "relation_dependent"), as_heads(size, "relation_head")
    kernel = variable("logits/relations", [size + 1, count * (size + 1)], zeros)
    forms = tf.reshape(matmul(_with_one(dependents), kernel), [-1, count, size + 1])

    def relations(heads: tf.Tensor) -> tf.Tensor:
        chosen = _with_one(packing.pack(tf.gather(candidates, heads, batch_dims=1)))
        return tf.reduce_sum(forms * chosen[:, tf.newaxis], axis=2)

    return HiddenTree(x, packing, length, arcs, relations, frozen=frozen)


def _with_one(x: tf.Tensor) -> tf.Tensor:
    return tf.concat([x, tf.ones_like(x[:, :1])], axis=1)


DATA = DataSpec((Tokens, TokenPieces), Trees)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="dependency trees in CoNLL-U; it tags and parses",
    model_fn=model_fn,
    network=network,
    backbone=Bert,
    hparams=ParserHParams,
    hparams_sets={
        "tiny": {"units": [32], "embedding_size": 16, "character_size": 8, "character_filters": 16,
                 "arc_size": 32, "relation_size": 16, "learning_rate": 0.02, "dropout": 0.1,
                 "lr_decay": "constant", "warmup_fraction": None, "ema_decay": 0.9,
                 "min_steps": 300, "default_epochs": 10},
        "bert": {**_FINE_TUNING, "pretrained": "sentence-transformers/all-MiniLM-L6-v2"},
    },
    defaults_for=defaults_for,
    search_space=lambda layout, hparams: hparams.search_space(),
    data=DATA,
    offline_data="sample:trees",
    is_specialist=True,
)  # fmt: skip

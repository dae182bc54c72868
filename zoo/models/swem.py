"""Simple word-embedding models (Shen et al., 2018): a text is its pooled word vectors."""

import dataclasses
from typing import Literal

import tensorflow as tf

from input_fns.features.text import Text
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import WordHParams
from zoo.hparams.space import Range, Space, around, multiples, of_the_update
from zoo.hparams.validation import Size
from zoo.layers.dropout import dropout
from zoo.layers.embedding import embed_words
from zoo.layers.hidden import hidden_layers
from zoo.layers.packing import Packing, Pooling, pool
from zoo.models import Model

Combination = Literal["concat", "product", "difference", "all"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SwemHParams(WordHParams):
    embedding_size: int = 256
    pooling: Pooling = "both"
    combine: Combination = "all"
    hidden: tuple[Size, ...] = (256,)

    learning_rate: float = 1e-3
    ema_decay: float = 0.995
    dropout: float = 0.3
    word_dropout: float = 0.02
    label_smoothing: float = 0.05
    default_epochs: float = 12.0


def network(features: Tensors, schema: Schema, hparams: SwemHParams, mode: str) -> Hidden:
    def real_words(prefix: str) -> tf.Tensor:
        padded = features[f"{prefix}words"]
        return Packing.without_padding(padded, features[f"{prefix}length"]).pack(padded)

    training, is_pair = mode == ModeKeys.TRAIN, "pair_words" in features
    words, length = real_words(""), features["length"]
    if is_pair:
        # Both texts go through the one embedding, as a batch of twice the size.
        words = tf.concat([words, real_words("pair_")], axis=0)
        length = tf.concat([length, features["pair_length"]], axis=0)
    vectors = embed_words(words, schema.feature(Text), hparams, training)  # [N, size]
    x = pool(vectors, length, hparams.pooling)
    if is_pair:
        u, v = tf.split(x, 2)
        x = combined(u, v, hparams.combine)
    x = dropout(x, hparams.dropout, training, "pooled")
    return Hidden(hidden_layers(x, hparams.hidden, hparams, training))


def combined(u: tf.Tensor, v: tf.Tensor, how: Combination) -> tf.Tensor:
    parts = {"concat": [u, v], "product": [u * v], "difference": [u - v, tf.abs(u - v)]}
    return tf.concat([x for name in parts if how in (name, "all") for x in parts[name]], axis=1)


def search_space(layout: Layout, hparams: SwemHParams) -> Space:
    return {
        **of_the_update(hparams),
        "learning_rate": around(hparams.learning_rate, 2, 4),
        "default_epochs": around(hparams.default_epochs, 1.2, 2.5),
        "dropout": Range(0.2, 0.6),
        "word_dropout": Range(0.0, 0.1),
        "pooling": ["max", "both"],
        "combine": ["difference", "all"] if layout.inputs[1:] else [],
        "embedding_size": [] if hparams.vectors else multiples(hparams.embedding_size, 1, 2),
    }


DATA = DataSpec((Text,), at_most=2)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a text column, or a pair of them",
    model_fn=model_fn,
    hparams=SwemHParams,
    hparams_sets={"tiny": {"embedding_size": 32, "hidden": [32], "learning_rate": 5e-3}},
    search_space=search_space,
    data=DATA,
    default_for=("text",),
    default_data="tfds:trec",
    offline_data="sample:phrases",
)

"""A sequence tagger: a BiLSTM over words and characters (Ma and Hovy, 2016) or BERT, then a CRF."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.features.token_pieces import TokenPieces
from input_fns.features.tokens import Tokens
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.tags import Tags
from zoo.backbones.bert import Bert
from zoo.backbones.token_encoder import TokenEncoderHParams, encode_tokens
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.model_fn import with_head
from zoo.heads.tags import HiddenTokens, TagHParams
from zoo.hparams.validation import Size
from zoo.layers.dense import dense
from zoo.models import Model

_FINE_TUNING = {
    "encoder": "bert",
    "batch_size": 16,
    "dropout": 0.1,
    "lr_decay": "linear",
    "warmup_fraction": 0.1,
    "ema_decay": 0.0,
    "default_epochs": 3.0,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaggerHParams(TokenEncoderHParams, TagHParams):
    projection: Size | None = None  # a tanh layer of this size after the encoder

    embedding_size: int = 64
    batch_size: int = 32
    learning_rate: float = 4e-3
    ema_decay: float = 0.995
    dropout: float = 0.3
    word_dropout: float = 0.05
    rare_word_dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label_smoothing and self.crf:
            raise ZooError("label_smoothing needs crf=false")
        if self.class_weights:
            raise ZooError("a tagger has no class_weights")


def defaults_for(layout: Layout, hparams: TaggerHParams) -> Mapping[str, Any]:
    return _FINE_TUNING if hparams.pretrained else {}


def network(features: Tensors, schema: Schema, hparams: TaggerHParams, mode: str) -> HiddenTokens:
    training, classifier = mode == ModeKeys.TRAIN, None
    x, packing, frozen = encode_tokens(features, schema, hparams, training)  # [N tokens, units]
    if hparams.projection:
        x = tf.tanh(dense(x, hparams.projection, "projection"))
    elif hparams.encoder == "bert":
        classifier = hparams.encoder_of(schema.feature(TokenPieces)).classifier(training)
    return HiddenTokens(x, packing, features["length"], classifier=classifier, frozen=frozen)


DATA = DataSpec((Tokens, TokenPieces), Tags)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="tagged tokens: CoNLL columns, CoNLL-U, JSON Lines",
    model_fn=model_fn,
    network=network,
    backbone=Bert,
    keeps_classifier=lambda schema, hparams: not hparams.projection,
    hparams=TaggerHParams,
    hparams_sets={
        "tiny": {
            "units": [24],
            "embedding_size": 16,
            "character_size": 8,
            "character_filters": 16,
            "learning_rate": 0.02,
            "dropout": 0.1,
            "ema_decay": 0.9,
        },
        "large": {"units": [256, 256], "embedding_size": 128, "dropout": 0.4, "default_epochs": 20},
        "bert": {**_FINE_TUNING, "pretrained": "sentence-transformers/all-MiniLM-L6-v2"},
    },
    defaults_for=defaults_for,
    search_space=lambda layout, hparams: hparams.search_space(),
    data=DATA,
    default_for=("tagged",),
    fine_tunes_on=("tagged",),
    default_data="tfds:conll2003",
    offline_data="sample:entities",
)

"""A sequence tagger: a BiLSTM over words and characters (Ma and Hovy, 2016) or BERT, then a CRF."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from input_fns.modalities.text import UNKNOWN_ID
from input_fns.schema import Schema
from input_fns.sources.source import Wants
from zoo.backbones import bert
from zoo.base.errors import ZooError
from zoo.bridge.estimator import EstimatorSpec, ModeKeys
from zoo.heads.tagger import tag
from zoo.hparams import VariableGroup, WordHParams
from zoo.layers.dense import dense
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.embedding import embed_words, embedding
from zoo.layers.lstm import bidirectional_lstm
from zoo.layers.packing import Packing
from zoo.layers.precision import compute_dtype
from zoo.layers.spelling import embed_spellings
from zoo.layers.variables import normal
from zoo.registry import Model

Features = Mapping[str, tf.Tensor]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaggerHParams(WordHParams):
    encoder: Literal["bilstm", "bert"] = "bilstm"
    crf: bool = True
    projection: int | None = None  # a tanh layer of this size after the encoder
    column_size: int = 32  # the embedding of each further column
    column_dropout: float = 0.05  # the share of sentences that are trained without such a column
    max_word_length: int = 20  # in characters, or BERT's pieces

    units: tuple[int, ...] = (128,)  # of each layer, in each direction
    character_size: int = 24
    character_filters: int = 64

    pretrained: str | None = None
    bert_learning_rate: float = 1e-4  # `learning_rate` is for the layers above it
    bert_dropout: float = 0.1
    # Unless a checkpoint brings its own:
    layers: int = 2
    hidden_size: int = 128
    heads: int = 2

    embedding_size: int = 64
    batch_size: int = 32
    learning_rate: float = 4e-3
    ema_decay: float = 0.995
    dropout: float = 0.3
    word_dropout: float = 0.05
    rare_word_dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("units", "character_size", "character_filters", "max_word_length")
        self._require_positive("projection", "column_size", "layers", "hidden_size", "heads")
        self._require_positive("bert_learning_rate", "learning_rate")
        self._require_fraction("column_dropout", "bert_dropout")
        faults = {
            "pretrained needs encoder=bert": self.pretrained and self.encoder != "bert",
            "vectors needs encoder=bilstm": self.vectors and self.encoder != "bilstm",
            "label_smoothing needs crf=false": self.label_smoothing and self.crf,
            "a tagger has no class_weights": self.class_weights,
            "hidden_size must be a multiple of heads": self.hidden_size % self.heads,
            "max_length must be at least 4": self.max_length < 4,
        }
        for fault in filter(faults.get, faults):
            raise ZooError(fault)

    def bert_sizes(self) -> bert.BertSizes:
        size = self.hidden_size
        return bert.BertSizes(
            layers=self.layers, hidden_size=size, heads=self.heads, intermediate_size=4 * size
        )


def embed_columns(
    features: Features, packing: Packing, schema: Schema, hparams: TaggerHParams, training: bool
) -> list[tf.Tensor]:
    dtype, embedded = compute_dtype(hparams, training), []
    for name, entries in schema["fitted"]["column_sizes"].items():
        kept = drop_ids(tf.ones_like(features["length"]), 0, hparams.column_dropout, training, name)
        ids = packing.pack(tf.where(kept[:, tf.newaxis] > 0, features[name], UNKNOWN_ID))
        embedded.append(embedding(ids, (entries, hparams.column_size), normal(0.5), dtype, name))
    return embedded


def bilstm(
    features: Features, packing: Packing, schema: Schema, hparams: TaggerHParams, training: bool
) -> tf.Tensor:
    sizes = (schema["fitted"]["alphabet_size"], hparams.character_size, hparams.character_filters)
    dtype = compute_dtype(hparams, training)
    spellings = embed_spellings(features["characters"], *sizes, dtype, "spelling")  # [U, filters]
    parts = [
        embed_words(packing.pack(features["words"]), schema, hparams, training, deviation=0.1),
        # Indices [1, N, 1] give a dense gradient, as the layer below needs.
        tf.gather_nd(spellings, tf.reshape(packing.pack(features["spellings"]), [1, -1, 1]))[0],
        *embed_columns(features, packing, schema, hparams, training),
    ]
    x = tf.concat(parts, axis=1)
    for number, units in enumerate(hparams.units, start=1):
        x = dropout(x, hparams.dropout, training, f"lstm{number}")
        x = bidirectional_lstm(x, features["length"], units, f"lstm{number}")
    return x


def by_bert(
    features: Features, packing: Packing, schema: Schema, hparams: TaggerHParams, training: bool
) -> tf.Tensor:
    """A token is represented by its first piece."""
    encoded = bert.encode(
        features["pieces"],
        features["piece_count"],
        schema,
        hparams.bert_sizes(),
        training,
        dtype=compute_dtype(hparams, training),
        dropout=hparams.bert_dropout,
        attention_dropout=hparams.bert_dropout,
    )
    x = tf.gather_nd(encoded.padded(), packing.pack(features["first_pieces"]))
    return tf.concat([x, *embed_columns(features, packing, schema, hparams, training)], axis=1)


def model_fn(
    features: Features, labels: tf.Tensor | None, mode: str, params: Mapping[str, Any]
) -> EstimatorSpec:
    hparams: TaggerHParams = params["hparams"]
    training, length = mode == ModeKeys.TRAIN, features["length"]
    encoder, per_token = (
        (by_bert, "first_pieces") if hparams.encoder == "bert" else (bilstm, "words")
    )
    packing = Packing.of(features[per_token], length)
    x = encoder(features, packing, params["schema"], hparams, training)  # [N real tokens, units]
    x = dropout(x, hparams.dropout, training, "encoder")
    if hparams.projection:
        x = tf.tanh(dense(x, hparams.projection, "projection"))
    if hparams.encoder == "bert":
        factor = hparams.bert_learning_rate / hparams.learning_rate
        groups = (*hparams.groups, VariableGroup(pattern="bert", learning_rate_factor=factor))
        params = {**params, "hparams": dataclasses.replace(hparams, groups=groups)}
    return tag(x, packing, length, labels, mode, params, use_crf=hparams.crf)


MODEL = Model(
    summary="tagged tokens: CoNLL columns, CoNLL-U, JSON Lines",
    model_fn=model_fn,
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
        "bert": {
            "encoder": "bert",
            "pretrained": "sentence-transformers/all-MiniLM-L6-v2",
            "batch_size": 16,
            "dropout": 0.1,
            "lr_decay": "linear",
            "warmup_fraction": 0.1,
            "ema_decay": 0.0,
            "default_epochs": 3,
        },
    },
    wants=Wants(("tokens",), modality="tokens"),
    default_data="tfds:conll2003",
    offline_data="sample:entities",
    metrics={"f1": "max", "accuracy": "max", "precision": "max", "recall": "max", "loss": "min"},
)

"""A sequence tagger: a BiLSTM over words and characters (Ma and Hovy, 2016) or BERT, then a CRF."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from input_fns.features.text import UNKNOWN_ID
from input_fns.features.token_pieces import TokenPieces
from input_fns.features.tokens import Tokens
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.tags import Tags
from zoo.backbones.backbone import Backbone, TuningHParams, at_own_rate
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.model_fn import with_head
from zoo.heads.tags import HiddenTokens, TagHParams
from zoo.hparams import WordHParams
from zoo.hparams.space import Range, Space, around, multiples, of_the_update
from zoo.hparams.validation import BelowOne, Quantity, Size
from zoo.layers.dense import dense
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.embedding import embed_spellings, embed_words, embedding
from zoo.layers.frozen import from_cache
from zoo.layers.lstm import bidirectional_lstm
from zoo.layers.packing import Packing
from zoo.layers.variables import compute_dtype, normal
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
class TaggerHParams(WordHParams, TagHParams, TuningHParams):
    encoder: Literal["bilstm", "bert"] = "bilstm"
    projection: Size | None = None  # a tanh layer of this size after the encoder
    column_size: Size = 32  # the embedding of each further column
    column_dropout: BelowOne = 0.05  # the fraction of sentences trained without such a column
    max_word_length: Size = 20  # in characters, or BERT's pieces

    units: tuple[Size, ...] = (128,)  # of each layer, in each direction
    character_size: Size = 24
    character_filters: Size = 64

    bert_learning_rate: Quantity = 1e-4  # `learning_rate` is for the layers above it
    bert_dropout: BelowOne = 0.1
    # Unless a checkpoint brings its own:
    layers: Size = 2
    hidden_size: Size = 128
    heads: Size = 2

    embedding_size: int = 64
    batch_size: int = 32
    learning_rate: float = 4e-3
    ema_decay: float = 0.995
    dropout: float = 0.3
    word_dropout: float = 0.05
    rare_word_dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        faults = {
            "vectors needs encoder=bilstm": self.vectors and self.encoder != "bilstm",
            "label_smoothing needs crf=false": self.label_smoothing and self.crf,
            "a tagger has no class_weights": self.class_weights,
            "hidden_size must be a multiple of heads": self.hidden_size % self.heads,
            "max_length must be at least 4": self.max_length < 4,
        }
        for fault in filter(faults.get, faults):
            raise ZooError(fault)

    def for_examples(self, examples: int) -> "TaggerHParams":
        """BERT's variables learn at a rate of their own."""
        rate = self.bert_learning_rate if self.encoder == "bert" else None
        return at_own_rate(super().for_examples(examples), Bert.scope, rate)

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        if self.encoder != "bert":
            for name in filter(vars(self).get, ("pretrained", "lora_rank")):
                raise ZooError(f"{name} needs encoder=bert")
        if backbone is None:
            return {}
        return {"bert_learning_rate": backbone.learning_rate(self)}

    def of_bert(self) -> EncoderHParams:
        names = ("layers", "hidden_size", "heads", "precision", "tune_blocks", "lora_rank")
        shared, rate = {name: getattr(self, name) for name in names}, self.bert_dropout
        return EncoderHParams(**shared, dropout=rate, attention_dropout=rate)

    def encoder_of(self, pieces: TokenPieces) -> Bert:
        return self.of_bert().encoder_of(pieces)


def defaults_for(layout: Layout, hparams: TaggerHParams) -> Mapping[str, Any]:
    return _FINE_TUNING if hparams.pretrained else {}


def embed_columns(
    features: Tensors,
    packing: Packing,
    sizes: Mapping[str, int],
    hparams: TaggerHParams,
    training: bool,
) -> list[tf.Tensor]:
    dtype, embedded = compute_dtype(hparams, training), []
    for name, entries in sizes.items():
        kept = drop_ids(tf.ones_like(features["length"]), 0, hparams.column_dropout, training, name)
        ids = packing.pack(tf.where(kept[:, tf.newaxis] > 0, features[name], UNKNOWN_ID))
        embedded.append(embedding(ids, (entries, hparams.column_size), normal(0.5), dtype, name))
    return embedded


def bilstm(
    features: Tensors, packing: Packing, schema: Schema, hparams: TaggerHParams, training: bool
) -> tf.Tensor:
    tokens = schema.feature(Tokens)
    sizes = (tokens.fitted.alphabet_size, hparams.character_size, hparams.character_filters)
    dtype = compute_dtype(hparams, training)
    spellings = embed_spellings(features["characters"], *sizes, dtype, "spelling")  # [U, filters]
    parts = [
        embed_words(packing.pack(features["words"]), tokens, hparams, training),
        # Indices [1, N, 1] give a dense gradient, as the layer below needs.
        tf.gather_nd(spellings, tf.reshape(packing.pack(features["spellings"]), [1, -1, 1]))[0],
        *embed_columns(features, packing, tokens.fitted.column_sizes, hparams, training),
    ]
    x = tf.concat(parts, axis=1)
    for number, units in enumerate(hparams.units, start=1):
        x = dropout(x, hparams.dropout, training, f"lstm{number}")
        x = bidirectional_lstm(x, features["length"], units, f"lstm{number}")
    return x


def by_bert(
    features: Tensors, packing: Packing, schema: Schema, hparams: TaggerHParams, training: bool
) -> HiddenTokens:
    """A token is represented by its first piece."""
    pieces = schema.feature(TokenPieces)
    windows = features["pieces"], features["piece_count"]
    encoded = encode(*windows, pieces, hparams.of_bert(), training)
    vectors = tf.gather_nd(encoded.padded(), packing.pack(features["first_pieces"]))
    columns = embed_columns(features, packing, pieces.fitted.column_sizes, hparams, training)
    x = tf.concat([from_cache(features, vectors, packing), *columns], axis=1)
    classifier = None if hparams.projection else hparams.encoder_of(pieces).classifier(training)
    return HiddenTokens(x, packing, features["length"], classifier=classifier, frozen=vectors)


def network(features: Tensors, schema: Schema, hparams: TaggerHParams, mode: str) -> HiddenTokens:
    training, length = mode == ModeKeys.TRAIN, features["length"]
    if hparams.encoder == "bert":
        packing = Packing.of(features["first_pieces"], length)
        hidden = by_bert(features, packing, schema, hparams, training)
    else:
        packing = Packing.of(features["words"], length)
        hidden = HiddenTokens(bilstm(features, packing, schema, hparams, training), packing, length)
    x = dropout(hidden.values, hparams.dropout, training, "encoder")  # [N real tokens, units]
    if hparams.projection:
        x = tf.tanh(dense(x, hparams.projection, "projection"))
    return dataclasses.replace(hidden, values=x)


def search_space(layout: Layout, hparams: TaggerHParams) -> Space:
    shared = {**of_the_update(hparams), "dropout": Range(0.0, 0.6)}
    if hparams.encoder == "bert":
        return {**shared, "bert_learning_rate": around(hparams.bert_learning_rate, 3)}
    return {
        **shared,
        "word_dropout": Range(0.0, 0.2),
        "units": multiples(hparams.units, 0.5, 1, 2),
        "embedding_size": multiples(hparams.embedding_size, 1, 2),
    }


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
    search_space=search_space,
    data=DATA,
    default_for=("tagged",),
    fine_tunes_on=("tagged",),
    default_data="tfds:conll2003",
    offline_data="sample:entities",
)

"""A sequence tagger: a BiLSTM over words and characters (Ma and Hovy, 2016) or BERT, then a CRF."""

import dataclasses
from collections.abc import Mapping
from typing import Literal

import tensorflow as tf

from input_fns.features.text import UNKNOWN_ID
from input_fns.features.token_pieces import TokenPieces
from input_fns.features.tokens import Tokens
from input_fns.schema import DataSpec, Schema
from input_fns.store.shards import Tensors
from input_fns.targets.tags import Tags
from zoo.backbones import bert
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.model_fn import with_head
from zoo.heads.tags import HiddenTokens, TagHParams
from zoo.hparams import VariableGroup, WordHParams
from zoo.hparams.validation import BelowOne, Quantity, Size
from zoo.layers.dense import dense
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.embedding import embed_spellings, embed_words, embedding
from zoo.layers.lstm import bidirectional_lstm
from zoo.layers.packing import Packing
from zoo.layers.variables import compute_dtype, normal
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaggerHParams(WordHParams, TagHParams):
    encoder: Literal["bilstm", "bert"] = "bilstm"
    projection: Size | None = None  # a tanh layer of this size after the encoder
    column_size: Size = 32  # the embedding of each further column
    column_dropout: BelowOne = 0.05  # the fraction of sentences trained without such a column
    max_word_length: Size = 20  # in characters, or BERT's pieces

    units: tuple[Size, ...] = (128,)  # of each layer, in each direction
    character_size: Size = 24
    character_filters: Size = 64

    pretrained: str | None = None
    bert_learning_rate: Quantity = 1e-4  # `learning_rate` is for the layers above it
    bert_dropout: BelowOne = 0.1
    # Unless a checkpoint brings its own:
    layers: Size = 2
    hidden_size: Size = 128
    heads: Size = 2

    embedding_size: int = 64
    batch_size: int = 32
    learning_rate: Quantity = 4e-3
    ema_decay: float = 0.995
    dropout: float = 0.3
    word_dropout: float = 0.05
    rare_word_dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def for_examples(self, examples: int) -> "TaggerHParams":
        """BERT's variables learn at a rate of their own."""
        hparams = super().for_examples(examples)
        if self.encoder != "bert":
            return hparams
        factor = self.bert_learning_rate / self.learning_rate
        own = VariableGroup(pattern=bert.SCOPE, learning_rate_factor=factor)
        return dataclasses.replace(hparams, groups=(*self.groups, own))

    def of_bert(self) -> bert.EncoderHParams:
        shared = {n: getattr(self, n) for n in ("layers", "hidden_size", "heads", "precision")}
        rate = self.bert_dropout
        return bert.EncoderHParams(**shared, dropout=rate, attention_dropout=rate)

    def bert_sizes(self, pieces: TokenPieces) -> bert.BertSizes:
        return self.of_bert().bert_sizes(pieces)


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
) -> tf.Tensor:
    """A token is represented by its first piece."""
    pieces = schema.feature(TokenPieces)
    windows = features["pieces"], features["piece_count"]
    encoded = bert.encode(*windows, pieces, hparams.of_bert(), training)
    x = tf.gather_nd(encoded.padded(), packing.pack(features["first_pieces"]))
    columns = embed_columns(features, packing, pieces.fitted.column_sizes, hparams, training)
    return tf.concat([x, *columns], axis=1)


def network(features: Tensors, schema: Schema, hparams: TaggerHParams, mode: str) -> HiddenTokens:
    training, length = mode == ModeKeys.TRAIN, features["length"]
    encoder, per_token = (
        (by_bert, "first_pieces") if hparams.encoder == "bert" else (bilstm, "words")
    )
    packing = Packing.of(features[per_token], length)
    x = encoder(features, packing, schema, hparams, training)  # [N real tokens, units]
    x = dropout(x, hparams.dropout, training, "encoder")
    if hparams.projection:
        x = tf.tanh(dense(x, hparams.projection, "projection"))
    return HiddenTokens(x, packing, length)


DATA = DataSpec((Tokens, TokenPieces), Tags)
model_fn = with_head(network, DATA)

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
    data=DATA,
    default_for=("tagged",),
    fine_tunes_on=("tagged",),
    default_data="tfds:conll2003",
    offline_data="sample:entities",
)

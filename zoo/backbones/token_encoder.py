"""A vector for each token: by a BiLSTM over words and characters (Ma and Hovy, 2016), or BERT."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import tensorflow as tf

from input_fns.features.text import UNKNOWN_ID
from input_fns.features.token_pieces import TokenPieces
from input_fns.features.tokens import Tokens
from input_fns.schema import Schema
from input_fns.store.shards import Tensors
from zoo.backbones.backbone import Backbone, TuningHParams, at_own_rate
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode
from zoo.base.errors import ZooError
from zoo.hparams import WordHParams
from zoo.hparams.space import Range, Space, around, multiples, of_the_update
from zoo.hparams.validation import BelowOne, Quantity, Size
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.embedding import embed_spellings, embed_words, embedding
from zoo.layers.frozen import from_cache
from zoo.layers.lstm import bidirectional_lstm
from zoo.layers.packing import Packing
from zoo.layers.variables import compute_dtype, normal

_Self = TypeVar("_Self", bound="TokenEncoderHParams")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TokenEncoderHParams(WordHParams, TuningHParams):
    encoder: Literal["bilstm", "bert"] = "bilstm"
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

    def __post_init__(self) -> None:
        super().__post_init__()
        faults = {
            "vectors needs encoder=bilstm": self.vectors and self.encoder != "bilstm",
            "hidden_size must be a multiple of heads": self.hidden_size % self.heads,
            "max_length must be at least 4": self.max_length < 4,
        }
        for fault in filter(faults.get, faults):
            raise ZooError(fault)

    def for_examples(self: _Self, examples: int) -> _Self:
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

    def search_space(self) -> Space:
        shared = {**of_the_update(self), "dropout": Range(0.0, 0.6)}
        if self.encoder == "bert":
            return {**shared, "bert_learning_rate": around(self.bert_learning_rate, 3)}
        return {
            **shared,
            "word_dropout": Range(0.0, 0.2),
            "units": multiples(self.units, 0.5, 1, 2),
            "embedding_size": multiples(self.embedding_size, 1, 2),
        }


class EncodedTokens(NamedTuple):
    values: tf.Tensor  # [N real tokens, units], after dropout
    packing: Packing
    frozen: tf.Tensor | None  # what BERT gave


def encode_tokens(
    features: Tensors, schema: Schema, hparams: TokenEncoderHParams, training: bool
) -> EncodedTokens:
    if hparams.encoder == "bert":
        packing = Packing.of(features["first_pieces"], features["length"])
        x, frozen = _by_bert(features, packing, schema.feature(TokenPieces), hparams, training)
    else:
        packing = Packing.of(features["words"], features["length"])
        x, frozen = _bilstm(features, packing, schema.feature(Tokens), hparams, training), None
    return EncodedTokens(dropout(x, hparams.dropout, training, "encoder"), packing, frozen)


def _embed_columns(
    features: Tensors,
    packing: Packing,
    sizes: Mapping[str, int],
    hparams: TokenEncoderHParams,
    training: bool,
) -> list[tf.Tensor]:
    dtype, embedded = compute_dtype(hparams, training), []
    for name, entries in sizes.items():
        kept = drop_ids(tf.ones_like(features["length"]), 0, hparams.column_dropout, training, name)
        ids = packing.pack(tf.where(kept[:, tf.newaxis] > 0, features[name], UNKNOWN_ID))
        embedded.append(embedding(ids, (entries, hparams.column_size), normal(0.5), dtype, name))
    return embedded


def _bilstm(
    features: Tensors,
    packing: Packing,
    tokens: Tokens,
    hparams: TokenEncoderHParams,
    training: bool,
) -> tf.Tensor:
    sizes = (tokens.fitted.alphabet_size, hparams.character_size, hparams.character_filters)
    dtype = compute_dtype(hparams, training)
    spellings = embed_spellings(features["characters"], *sizes, dtype, "spelling")  # [U, filters]
    parts = [
        embed_words(packing.pack(features["words"]), tokens, hparams, training),
        # Indices [1, N, 1] give a dense gradient, as the layer below needs.
        tf.gather_nd(spellings, tf.reshape(packing.pack(features["spellings"]), [1, -1, 1]))[0],
        *_embed_columns(features, packing, tokens.fitted.column_sizes, hparams, training),
    ]
    x = tf.concat(parts, axis=1)
    for number, units in enumerate(hparams.units, start=1):
        x = dropout(x, hparams.dropout, training, f"lstm{number}")
        x = bidirectional_lstm(x, features["length"], units, f"lstm{number}")
    return x


def _by_bert(
    features: Tensors,
    packing: Packing,
    pieces: TokenPieces,
    hparams: TokenEncoderHParams,
    training: bool,
) -> tuple[tf.Tensor, tf.Tensor]:
    """With the further columns, and without them. A token is represented by its first piece."""
    windows = features["pieces"], features["piece_count"]
    encoded = encode(*windows, pieces, hparams.of_bert(), training)
    vectors = tf.gather_nd(encoded.padded(), packing.pack(features["first_pieces"]))
    columns = _embed_columns(features, packing, pieces.fitted.column_sizes, hparams, training)
    return tf.concat([from_cache(features, vectors, packing), *columns], axis=1), vectors

"""BERT's pretraining (Devlin et al., 2019): it fills in hidden pieces of plain text.

As in RoBERTa (Liu et al., 2019), the masks are new at each step, and no next sentence is predicted.
"""

import dataclasses
from typing import Annotated

import tensorflow as tf
from annotated_types import Gt

from input_fns.features.masked_text import MaskedText
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.masked_pieces import MaskedPieces
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode, named_sizes
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import EMBED
from zoo.heads.masked_pieces import HiddenPieces
from zoo.heads.model_fn import with_head
from zoo.hparams.space import Range, Space, of_the_update
from zoo.hparams.validation import BelowOne
from zoo.layers.dense import dense
from zoo.layers.masking import hide, masks_in
from zoo.layers.normalisation import layer_norm
from zoo.layers.transformer import ACTIVATIONS
from zoo.layers.variables import constant, variable
from zoo.models import Model

_EVALUATION_RATE = 0.15  # whatever mask_rate is, so that runs compare


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertMlmHParams(EncoderHParams):
    mask_rate: Annotated[BelowOne, Gt(0)] = 0.15

    learning_rate: float = 2e-4


def network(features: Tensors, schema: Schema, hparams: BertMlmHParams, mode: str) -> HiddenPieces:
    training, serving = mode == ModeKeys.TRAIN, mode == ModeKeys.PREDICT
    pieces, ids, length = schema.feature(MaskedText), features["ids"], features["length"]
    if serving:
        shown, places = ids, masks_in(ids, pieces.fitted.wordpiece)
    else:
        rate = hparams.mask_rate if training else _EVALUATION_RATE
        shown, places = hide(features, pieces.fitted.wordpiece, rate, training)
    encoded, encoder = encode(shown, length, pieces, hparams, training), hparams.encoder_of(pieces)
    encoder.model.choice("tie_word_embeddings", True)
    sizes = encoder.sizes
    with encoder.variables(hparams, training), tf.compat.v1.variable_scope("masked"):
        x = dense(places.take(encoded.padded()), sizes.hidden_size, "transform")  # [M, hidden]
        x = layer_norm(ACTIVATIONS[sizes.activation](x), sizes.epsilon, "norm")
        bias = variable("bias", encoded.word_table.shape[:1], constant(0.0))
    embedding = encoded.sentence_embedding(length) if serving else None
    return HiddenPieces(x, places, ids, encoded.word_table, bias, embedding=embedding)


def search_space(layout: Layout, hparams: BertMlmHParams) -> Space:
    """Not `mask_rate`, which would change the task that is scored."""
    return {**of_the_update(hparams), "dropout": Range(0.0, 0.2)}


DATA = DataSpec((MaskedText,), MaskedPieces)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="plain text, to pretrain an encoder that bert can start from",
    model_fn=model_fn,
    backbone=Bert,
    hparams=BertMlmHParams,
    hparams_sets=named_sizes(tiny=1e-3, mini=5e-4, small=3e-4, medium=2e-4, base=1e-4),
    search_space=search_space,
    data=DATA,
    fine_tunes_on=("corpus",),
    default_data="tfds:tiny_shakespeare",
    offline_data="sample:prose",
    static_shapes=True,
    signatures=(EMBED,),
)

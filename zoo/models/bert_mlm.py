"""BERT's pretraining (Devlin et al., 2019): it fills in hidden pieces of plain text.

As in RoBERTa (Liu et al., 2019), the masks are new at each step, and no next sentence is predicted.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.sources.source import Wants
from zoo.backbones.bert import Encoded, EncoderHParams, encode, named_sizes, start_from_pretrained
from zoo.bridge.estimator import EstimatorSpec, ModeKeys, PredictOutput
from zoo.heads.masked_words import fill_in, score_hidden
from zoo.layers.dense import dense
from zoo.layers.masking import Places, hide, masks_in
from zoo.layers.normalisation import layer_norm
from zoo.layers.precision import compute_dtype
from zoo.layers.transformer import ACTIVATIONS
from zoo.layers.variables import constant, variable
from zoo.registry import Model

_EVALUATION_RATE = 0.15  # whatever mask_rate is, so that runs compare


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertMlmHParams(EncoderHParams):
    mask_rate: float = 0.15

    learning_rate: float = 2e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("mask_rate")
        self._require_fraction("mask_rate")


def network(
    ids: tf.Tensor,
    length: tf.Tensor,
    places: Places,
    schema: Schema,
    hparams: BertMlmHParams,
    training: bool,
) -> tuple[tf.Tensor, tf.Variable, Encoded]:
    """[M, hidden] at `places`, and the pieces' bias. The word table turns them into logits."""
    sizes = hparams.bert_sizes().settled(schema)
    encoded = encode(
        ids,
        length,
        schema,
        sizes,
        training,
        dtype=compute_dtype(hparams, training),
        dropout=hparams.dropout,
        attention_dropout=hparams.attention_dropout,
    )
    with tf.compat.v1.variable_scope("masked"):
        x = dense(places.take(encoded.padded()), sizes.hidden_size, "transform")
        x = layer_norm(ACTIVATIONS[sizes.activation](x), sizes.epsilon, "norm")
        bias = variable("bias", encoded.word_table.shape[:1], constant(0.0))
    if training:
        start_from_pretrained(schema, "masked")
    return x, bias, encoded


def model_fn(
    features: Mapping[str, tf.Tensor],
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
) -> EstimatorSpec:
    hparams, schema, training = params["hparams"], params["schema"], mode == ModeKeys.TRAIN
    ids, length, pieces = features["ids"], features["length"], schema["fitted"]["wordpiece"]
    if mode == ModeKeys.PREDICT:
        places = masks_in(ids, pieces)
        x, bias, encoded = network(ids, length, places, schema, hparams, training)
        embed = PredictOutput({"embedding": encoded.sentence_embedding(length)})
        return fill_in(x, encoded.word_table, bias, places, params, {"embed": embed})
    rate = hparams.mask_rate if training else _EVALUATION_RATE
    shown, places = hide(features, pieces, rate, training)
    x, bias, encoded = network(shown, length, places, schema, hparams, training)
    return score_hidden(x, encoded.word_table, bias, places.take(ids), places, mode, params)


MODEL = Model(
    summary="plain text, to pretrain an encoder that bert can start from",
    model_fn=model_fn,
    hparams=BertMlmHParams,
    hparams_sets=named_sizes(tiny=1e-3, mini=5e-4, small=3e-4, medium=2e-4, base=1e-4),
    wants=Wants(("corpus",), modality="masked_text"),
    default_data="tfds:tiny_shakespeare",
    offline_data="sample:prose",
    metrics={"perplexity": "min", "loss": "min"},
)

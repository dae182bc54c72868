"""BERT (Devlin et al., 2019) as a classifier of texts or pairs, new or pretrained."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.sources.source import Wants
from zoo.backbones.bert import EncoderHParams, encode, named_sizes, start_from_pretrained
from zoo.bridge.estimator import EstimatorSpec, ModeKeys, PredictOutput
from zoo.heads.classifier import classify
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.precision import compute_dtype
from zoo.registry import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertHParams(EncoderHParams):
    default_epochs: float = 3.0


def model_fn(
    features: Mapping[str, tf.Tensor],
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
) -> EstimatorSpec:
    hparams, schema = params["hparams"], params["schema"]
    training, serving = mode == ModeKeys.TRAIN, mode == ModeKeys.PREDICT
    encoded = encode(
        features["ids"],
        features["length"],
        schema,
        hparams.bert_sizes(),
        training,
        dtype=compute_dtype(hparams, training),
        dropout=hparams.dropout,
        attention_dropout=hparams.attention_dropout,
        segments=features["segments"],
        first_only=not serving,  # an embedding needs every token
    )
    first = encoded.padded()[:, 0] if serving else encoded.tokens  # [B, hidden], of [CLS]
    pooled = tf.tanh(dense(first, first.shape[-1], "pooler"))
    pooled = dropout(pooled, hparams.dropout, training, "pooler")
    if training:
        start_from_pretrained(schema, "pooler")
    if not serving:
        return classify(pooled, labels, mode, params)
    embed = PredictOutput({"embedding": encoded.sentence_embedding(features["length"])})
    return classify(pooled, labels, mode, params, {"embed": embed})


MODEL = Model(
    summary="a text column, or a pair of them; can start from a Hugging Face checkpoint",
    model_fn=model_fn,
    hparams=BertHParams,
    hparams_sets=named_sizes(tiny=3e-4, mini=1e-4, small=1e-4, medium=5e-5, base=3e-5),
    wants=Wants(("text",), at_most=2, modality="wordpiece"),
    default_data="tfds:trec",
    offline_data="sample:phrases",
)

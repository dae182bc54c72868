"""The head of a model that fills in hidden pieces. M counts the places, over the whole batch."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.tokenizers.wordpiece.tokenizer import names
from zoo.bridge.estimator import EstimatorSpec, ModeKeys, PredictOutput
from zoo.layers.masking import Places
from zoo.layers.softmax_loss import softmax_cross_entropy
from zoo.train_op.spec import make_spec

_CHOICES = 5


def score_hidden(
    x: tf.Tensor,
    table: tf.Variable,
    bias: tf.Variable,
    true: tf.Tensor,
    places: Places,
    mode: str,
    params: Mapping[str, Any],
) -> EstimatorSpec:
    """Trains or evaluates, from x [M, hidden] and the true ids [M]."""
    hparams = params["hparams"].for_examples(params["schema"]["examples"])
    losses, weights = softmax_cross_entropy(x, table, bias, true), places.weights()
    weight = tf.reduce_sum(weights)
    loss = tf.math.divide_no_nan(tf.reduce_sum(losses * weights), weight)
    if mode == ModeKeys.TRAIN:
        return make_spec(mode, hparams, loss=loss, weight=weight)
    mean, update = tf.compat.v1.metrics.mean(losses, weights)
    perplexity = tf.exp(mean), update
    metrics = {"perplexity": perplexity, "hidden_per_batch": tf.compat.v1.metrics.mean(weight)}
    return make_spec(mode, hparams, loss=loss, weight=weight, metrics=metrics)


def fill_in(
    x: tf.Tensor,
    table: tf.Variable,
    bias: tf.Variable,
    places: Places,
    params: Mapping[str, Any],
    signatures: Mapping[str, PredictOutput],
) -> EstimatorSpec:
    """Predicts the likeliest pieces for each [MASK], padded to the most that a text has."""
    logits = tf.nn.bias_add(tf.matmul(x, table, transpose_b=True), bias)
    chances, ids = map(places.packing.unpack, tf.math.top_k(tf.nn.softmax(logits), _CHOICES))
    present = places.packing.present
    predictions = {
        "pieces": tf.where(tf.expand_dims(present, 2), names(params["schema"], ids), ""),
        "probabilities": chances,  # [B, masks, choices], as `pieces`
        "length": tf.math.count_nonzero(present, axis=1),
    }
    outputs = {"serving_default": PredictOutput(predictions), **signatures}
    return make_spec(
        ModeKeys.PREDICT, params["hparams"], predictions=predictions, export_outputs=outputs
    )

"""The head of a tagger: a CRF or a softmax, of which only legal sequences are decoded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Layout
from input_fns.sources.tagged.tag_set import TagSet
from zoo.bridge.estimator import EstimatorSpec, ModeKeys, PredictOutput
from zoo.heads.span_metrics import span_metrics, spelled
from zoo.hparams import HParams
from zoo.layers import crf
from zoo.layers.dense import dense
from zoo.layers.packing import Packing
from zoo.layers.variables import constant, variable
from zoo.train_op.spec import make_spec


def tag(
    hidden: tf.Tensor,
    packing: Packing,
    length: tf.Tensor,
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
    *,
    use_crf: bool,
) -> EstimatorSpec:
    """Adds the layer `logits` to packed tokens [N, units]. Labels [B, T] are a `TagSet`'s."""
    hparams: HParams = params["hparams"]
    tag_set = TagSet(Layout.from_json(params["schema"]["layout"]))
    logits = packing.unpack(tf.cast(dense(hidden, tag_set.size, "logits"), tf.float32))
    start, transitions, end = _chain(tag_set, use_crf)
    scores = crf.with_borders(logits, length, start, end)

    if mode == ModeKeys.PREDICT:
        predictions = _predictions(scores, transitions, length, tag_set)
        outputs = {"serving_default": PredictOutput(predictions)}
        return make_spec(mode, hparams, predictions=predictions, export_outputs=outputs)

    # A sentence with a tag that the model cannot give has no finite loss, and is left out of it.
    is_possible = tf.reduce_all(tf.gather(tag_set.possible, labels), axis=1)
    counted = tf.where(is_possible, length, 0)
    if use_crf:
        losses = -crf.log_likelihood(scores, transitions, labels, counted)
    else:
        smoothing = hparams.label_smoothing if mode == ModeKeys.TRAIN else 0.0
        targets = tf.one_hot(labels, tag_set.size) * (1 - smoothing) + smoothing / tag_set.size
        losses = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=2)
        losses *= tf.sequence_mask(counted, tf.shape(labels)[1], tf.float32)
    weight = tf.cast(tf.reduce_sum(counted), tf.float32)
    loss = tf.math.divide_no_nan(tf.reduce_sum(losses), weight)

    if mode == ModeKeys.EVAL:
        metrics = span_metrics(crf.best_path(scores, transitions, length), labels, length, tag_set)
        return make_spec(mode, hparams, loss=loss, weight=weight, metrics=metrics)
    hparams = hparams.for_examples(params["schema"]["examples"])
    return make_spec(mode, hparams, loss=loss, weight=weight)


def _chain(tag_set: TagSet, is_learnt: bool) -> list[tf.Tensor]:
    """The scores of starting in a state, of each move, and of ending in a state."""
    chain = []
    for name, is_legal in zip(("start", "transitions", "end"), tag_set.legal(), strict=True):
        scores = tf.constant(np.where(is_legal, 0, crf.FORBIDDEN), tf.float32)
        if is_learnt:
            scores += variable(f"logits/{name}", is_legal.shape, constant(0.0))
        chain.append(scores)
    return chain


def _predictions(
    scores: tf.Tensor, transitions: tf.Tensor, length: tf.Tensor, tag_set: TagSet
) -> dict[str, tf.Tensor]:
    states = crf.best_path(scores, transitions, length)
    opens = tf.gather(tag_set.opens, states)
    present = tf.sequence_mask(length, tf.shape(states)[1])
    return {
        "tags": tf.where(present, spelled(states, tag_set), ""),
        "confidences": crf.run_probabilities(scores, transitions, states, length, opens),
    }

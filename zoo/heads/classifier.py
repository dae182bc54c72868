"""The head of every classifier."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.schema import Schema
from input_fns.serving import serialized_examples
from zoo.base.errors import ZooError, nearest
from zoo.bridge.estimator import ClassificationOutput, EstimatorSpec, ModeKeys, PredictOutput
from zoo.heads.metrics import classification_metrics
from zoo.hparams import HParams
from zoo.layers.dense import dense
from zoo.train_op.spec import make_spec


def classify(
    hidden: tf.Tensor,
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
    signatures: Mapping[str, PredictOutput] | None = None,
) -> EstimatorSpec:
    """Adds the layer `logits` to [B, units]. A label is a place in the schema's labels, or -1.

    An export has `signatures` beside the usual two.
    """
    hparams: HParams = params["hparams"]
    schema: Schema = params["schema"]
    logits = tf.cast(dense(hidden, len(schema["labels"]), "logits"), tf.float32)

    if mode == ModeKeys.PREDICT:
        predictions = _predictions(logits, schema["labels"])
        outputs = {
            "serving_default": PredictOutput(predictions),
            "classification": _FromExamples(predictions["probabilities"], predictions["classes"]),
            **(signatures or {}),
        }
        return make_spec(mode, hparams, predictions=predictions, export_outputs=outputs)

    labels = tf.cast(labels, tf.int64)
    if mode == ModeKeys.EVAL:
        # Plain cross-entropy, so that runs compare whatever their smoothing and class weights.
        loss, weight = _loss(logits, labels, np.ones(logits.shape[1]), smoothing=0.0)
        metrics = classification_metrics(logits, labels)
        return make_spec(mode, hparams, loss=loss, weight=weight, metrics=metrics)

    if "examples" in schema:
        hparams = hparams.for_examples(schema["examples"])
    loss, weight = _loss(logits, labels, _class_weights(hparams, schema), hparams.label_smoothing)
    return make_spec(mode, hparams, loss=loss, weight=weight)


def _predictions(logits: tf.Tensor, names: list[str]) -> dict[str, tf.Tensor]:
    classes = tf.constant(names)
    return {
        "label": tf.gather(classes, tf.argmax(logits, axis=1)),
        "classes": tf.tile(classes[tf.newaxis], [tf.shape(logits)[0], 1]),
        "probabilities": tf.nn.softmax(logits),
    }


def _loss(
    logits: tf.Tensor, labels: tf.Tensor, class_weights: np.ndarray, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted mean of the cross-entropy, and the sum of the weights."""
    classes = logits.shape[1]
    true = tf.one_hot(labels, classes)  # all zeros for -1, which then weighs nothing
    weights = tf.reduce_sum(true * class_weights.astype(np.float32), axis=1)
    targets = true * (1 - smoothing) + smoothing / classes
    losses = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)
    weight = tf.reduce_sum(weights)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), weight), weight


def _class_weights(hparams: HParams, schema: Schema) -> np.ndarray:
    names = schema["labels"]
    if hparams.class_weights == "balanced":
        counts = np.array(schema["label_counts"])
        return counts.sum() / (len(counts) * np.maximum(counts, 1))
    given = hparams.class_weights or {}
    for label in given:
        if label not in names:
            raise ZooError(
                f"class_weights names {label!r}, which is no label of the training data; the "
                f"nearest is {nearest(label, names)!r}"
            )
    weights = np.array([given.get(name, 1.0) for name in names])
    if not weights.any():
        raise ZooError("class_weights are all 0, so nothing would be learnt; raise one")
    return weights


class _FromExamples(ClassificationOutput):
    """TF Serving's `:classify` sends `tf.Example`s, whatever the other signature takes."""

    def as_signature_def(self, receiver_tensors: Mapping[str, tf.Tensor]) -> Any:
        examples = serialized_examples()
        if examples is None:
            # Estimator leaves out a signature that raises this.
            raise ValueError("the serving input has no tf.Example placeholder")
        return super().as_signature_def({"examples": examples})

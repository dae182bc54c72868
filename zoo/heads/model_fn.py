"""Joins a network to the head of its target, as an Estimator `model_fn`."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from input_fns import format1
from input_fns.schema import DataSpec, Schema
from input_fns.serving import serialized_examples
from input_fns.sources.source import WEIGHT
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import (
    ClassificationOutput,
    EstimatorSpec,
    ExportOutput,
    ModeKeys,
    PredictOutput,
    RegressionOutput,
)
from zoo.heads.head import (
    CLASSIFICATION,
    DEFAULT_SIGNATURE,
    EMBED,
    REGRESSION,
    Head,
    Hidden,
    Loss,
    Signature,
    gradient_only,
)
from zoo.layers import portability
from zoo.train_op.spec import make_spec, spec_of_sides

# From features, a schema, hparams and a mode to what the head takes.
Network = Callable[[Tensors, Schema, Any, str], Any]


def with_head(network: Network, data: DataSpec) -> Callable[..., EstimatorSpec]:
    def model_fn(
        features: Tensors, labels: Any, mode: str, params: Mapping[str, Any]
    ) -> EstimatorSpec:
        hparams, given = params["hparams"], params["schema"]
        stored = given if "format_version" in given else format1.upgrade(given, data)
        schema = Schema.from_json(stored, given.get("directory", ""))
        head = Head.of(schema, params.get("calibration"))
        hidden = network(features, schema, hparams, mode)

        if mode == ModeKeys.PREDICT:
            signatures = head.signatures(hidden, hparams)
            if isinstance(hidden, Hidden) and hidden.embedding is not None:
                signatures[EMBED] = Signature({"embedding": hidden.embedding})
            outputs = {name: _export_output(name, one) for name, one in signatures.items()}
            predictions = signatures[DEFAULT_SIGNATURE].outputs
            if not portability.is_required():
                predictions = predictions | head.illustrations(hidden, hparams)
            return make_spec(mode, hparams, predictions=predictions, export_outputs=outputs)

        if mode == ModeKeys.TRAIN and schema.examples:
            hparams = hparams.for_examples(schema.examples)
        training = mode == ModeKeys.TRAIN
        if isinstance(hidden, Hidden):
            weights = features.get(WEIGHT)
            weights = weights / schema.mean_weight if training and weights is not None else weights
            labels, weights = _for_each_member((labels, weights), hidden.members)
            hidden = dataclasses.replace(hidden, example_weights=weights)
        loss = head.loss(hidden, labels, hparams, training)
        if training and isinstance(hidden, Hidden):
            loss = _to_train_on(loss, hidden)
            if hidden.sides:
                loss = dataclasses.replace(loss, sides=hidden.sides(loss, labels, hparams))
        if loss.sides:
            return spec_of_sides(loss.sides)
        return make_spec(
            mode,
            hparams,
            predictions=loss.predictions,
            loss=loss.mean,
            weight=loss.weight,
            metrics=loss.metrics,
        )

    # Pickle then finds it in the model's file, as a new process must.
    model_fn.__module__, model_fn.__qualname__ = network.__module__, "model_fn"
    return model_fn


def _to_train_on(loss: Loss, hidden: Hidden) -> Loss:
    mean, weight = loss.mean, loss.weight
    if hidden.example_weights is not None:
        # A heavy batch must count for more than a light one, or rare heavy rows would not.
        rows = tf.cast(tf.size(hidden.example_weights), tf.float32)
        heaviness = tf.math.divide_no_nan(tf.reduce_sum(hidden.example_weights), rows)
        mean, weight = mean * heaviness, tf.math.divide_no_nan(weight, heaviness)
    return Loss(mean if hidden.penalty is None else mean + gradient_only(hidden.penalty), weight)


def _for_each_member(tensors: Any, members: int) -> Any:
    def repeated(rows: tf.Tensor | None) -> tf.Tensor | None:
        return rows if rows is None or members == 1 else tf.repeat(rows, members, axis=0)

    return tf.nest.map_structure(repeated, tensors)


def _export_output(name: str, signature: Signature) -> ExportOutput:
    kind = {CLASSIFICATION: _Classify, REGRESSION: _Regress}.get(name.rpartition("/")[2])
    return kind(**signature.outputs) if kind else _Predict(signature)


class _Predict(PredictOutput):
    """Estimator would give every signature the same inputs."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature.outputs)
        self._signature = signature

    def as_signature_def(self, receiver_tensors: Mapping[str, tf.Tensor]) -> Any:
        features = receiver_tensors if self._signature.takes_features else {}
        return super().as_signature_def({**features, **self._signature.more_inputs})


class _FromExamples(ExportOutput):
    """TF Serving's `:classify` and `:regress` send `tf.Example`s, whatever `:predict` takes."""

    def as_signature_def(self, receiver_tensors: Mapping[str, tf.Tensor]) -> Any:
        examples = serialized_examples()
        if examples is None:
            # Estimator leaves out a signature that raises this.
            raise ValueError("the serving input has no tf.Example placeholder")
        return super().as_signature_def({"examples": examples})


class _Classify(_FromExamples, ClassificationOutput):
    pass


class _Regress(_FromExamples, RegressionOutput):
    pass

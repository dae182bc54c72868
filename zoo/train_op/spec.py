"""The one place that makes an `EstimatorSpec`, for all three modes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.bridge.estimator import EstimatorSpec, ExportOutput, ModeKeys
from zoo.hparams.train_op import TrainOpHParams
from zoo.hparams.validation import from_mapping
from zoo.train_op import replicas, state
from zoo.train_op.averaging import LearntWeightsSaver
from zoo.train_op.builder import TrainOp, as_scalar, build


def make_spec(
    mode: str,
    hparams: TrainOpHParams | Mapping[str, Any],
    *,
    predictions: Mapping[str, tf.Tensor] | tf.Tensor | None = None,
    loss: tf.Tensor | None = None,
    weight: tf.Tensor | float | None = None,
    metrics: Mapping[str, Any] | None = None,
    export_outputs: Mapping[str, ExportOutput] | None = None,
    training_hooks: Iterable[tf.compat.v1.train.SessionRunHook] = (),
) -> EstimatorSpec:
    """Trains with the shared builder, and otherwise restores the averaged weights.

    `loss` is the weighted mean over the batch, and `weight` the sum of its weights. Call this last
    in a model_fn, when all its variables exist.
    """
    hparams = from_mapping(TrainOpHParams, hparams)
    if mode == ModeKeys.PREDICT:
        if predictions is None:
            raise ZooError("make_spec needs predictions to predict or export")
        return EstimatorSpec(
            mode, predictions, export_outputs=export_outputs, scaffold=_scaffold(hparams)
        )
    if loss is None:
        raise ZooError("make_spec needs a loss to train or evaluate")
    if mode == ModeKeys.EVAL:
        if weight is not None:
            loss = _evaluation_loss(as_scalar("loss", loss), as_scalar("weight", weight))
        return EstimatorSpec(
            mode, predictions, loss, eval_metric_ops=metrics, scaffold=_scaffold(hparams)
        )
    return _training([build(loss, hparams, weight, variables=None)], predictions, training_hooks)


class Side(NamedTuple):
    """One of several networks that each learn from their own loss."""

    scopes: Sequence[str]  # of its variables
    loss: tf.Tensor
    weight: tf.Tensor  # 0 leaves it as it is in this step
    hparams: TrainOpHParams


def spec_of_sides(sides: Sequence[Side]) -> EstimatorSpec:
    """To train them. Every loss sees the weights from before the step."""
    built = []
    with tf.control_dependencies([side.loss for side in sides]):
        for scopes, loss, weight, hparams in sides:
            variables = tf.compat.v1.trainable_variables(f"({'|'.join(scopes)})/")
            built.append(build(loss, hparams, weight, variables))
    return _training(built, None, ())


def _training(
    built: Sequence[TrainOp], predictions: Any, hooks: Iterable[tf.compat.v1.train.SessionRunHook]
) -> EstimatorSpec:
    first, *others = built
    total = first.losses["total"]
    if others:
        total = tf.reduce_mean([one.losses["total"] for one in built])
    return EstimatorSpec(
        ModeKeys.TRAIN,
        predictions,
        # Estimator would end the run at the first NaN. The hooks get the true loss.
        loss=tf.where(tf.math.is_finite(total), total, 0.0),
        train_op=tf.group([one.op for one in built]) if others else first.op,
        training_hooks=[*(one.hook for one in built), *hooks],
    )


def _scaffold(hparams: TrainOpHParams) -> tf.compat.v1.train.Scaffold | None:
    if not (hparams.ema_decay or hparams.has_adapters):
        return None
    saver = replicas.once(lambda _: LearntWeightsSaver(averaged=bool(hparams.ema_decay)))
    return tf.compat.v1.train.Scaffold(saver=saver)


def _evaluation_loss(loss: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
    """A term whose plain mean over the batches is the weighted mean of the loss.

    Estimator reports that plain mean as "loss", and allows no metric of that name. With M(k) the
    weighted mean of k batches, the terms k M(k) - (k - 1) M(k - 1) telescope.
    """

    def scaled_mean(sums: tf.Tensor) -> tf.Tensor:
        return sums[0] * tf.math.divide_no_nan(sums[1], sums[2])

    def term(strategy: tf.distribute.Strategy, parts: tf.Tensor) -> tf.Tensor:
        local = [tf.compat.v1.GraphKeys.LOCAL_VARIABLES]
        sums = state.create("loss_sums", lambda: tf.zeros([3], tf.float64), collections=local)
        store = strategy.experimental_local_results(sums)[0]
        before = state.read(store)  # batches, weighted loss, weight
        both = tf.cast(strategy.reduce(tf.distribute.ReduceOp.SUM, parts, axis=None), tf.float64)
        after = before + tf.concat([tf.ones([1], tf.float64), both], 0)
        with tf.control_dependencies([state.assign(store, after)]):
            return tf.cast(scaled_mean(after) - scaled_mean(before), tf.float32)

    return replicas.once(term, tf.stack([tf.math.multiply_no_nan(loss, weight), weight]))

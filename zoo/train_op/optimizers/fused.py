"""Optimizers that are one TensorFlow kernel for each variable, dense or sparse."""

import tensorflow as tf

from zoo.train_op import rows
from zoo.train_op.optimizers.step import Step


def sgd(step: Step) -> list[tf.Operation]:
    return [rows.descend(target.variable, target.rate, target.gradient) for target in step.targets]


def momentum(step: Step) -> list[tf.Operation]:
    return [
        target.run_kernel(
            tf.raw_ops.ResourceApplyMomentum,
            tf.raw_ops.ResourceSparseApplyMomentum,
            accum=step.state.slot("velocity", target.variable).handle,
            lr=target.rate,
            momentum=target.cast(step.hparams.momentum),
            use_nesterov=step.hparams.nesterov,
        )
        for target in step.targets
    ]


def adagrad(step: Step) -> list[tf.Operation]:
    return [
        target.run_kernel(
            tf.raw_ops.ResourceApplyAdagradV2,
            tf.raw_ops.ResourceSparseApplyAdagradV2,
            accum=step.state.slot("sum_of_squares", target.variable).handle,
            lr=target.rate,
            epsilon=target.cast(step.hparams.epsilon),
        )
        for target in step.targets
    ]


def rmsprop(step: Step) -> list[tf.Operation]:
    return [
        target.run_kernel(
            tf.raw_ops.ResourceApplyRMSProp,
            tf.raw_ops.ResourceSparseApplyRMSProp,
            ms=step.state.slot("mean_square", target.variable).handle,
            mom=step.state.slot("last_step", target.variable).handle,
            lr=target.rate,
            rho=target.cast(step.hparams.rho),
            momentum=target.cast(step.hparams.rmsprop_momentum),
            epsilon=target.cast(step.hparams.epsilon),
        )
        for target in step.targets
    ]


def adadelta(step: Step) -> list[tf.Operation]:
    return [
        target.run_kernel(
            tf.raw_ops.ResourceApplyAdadelta,
            tf.raw_ops.ResourceSparseApplyAdadelta,
            accum=step.state.slot("mean_square", target.variable).handle,
            accum_update=step.state.slot("mean_square_step", target.variable).handle,
            lr=target.rate,
            rho=target.cast(step.hparams.rho),
            epsilon=target.cast(step.hparams.epsilon),
        )
        for target in step.targets
    ]

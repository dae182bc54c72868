"""The optimizers. Each takes a `Step` and returns the ops that write the variables."""

import tensorflow as tf

from zoo.train_op.optimizers import adam, fused, variance_clip, yellowfin
from zoo.train_op.optimizers.step import Step
from zoo.train_op.regularization import shrink

_OPTIMIZERS = {
    "sgd": fused.sgd,
    "momentum": fused.momentum,
    "adam": adam.adam,
    "adamw": adam.adam,
    "lamb": adam.lamb,
    "adagrad": fused.adagrad,
    "rmsprop": fused.rmsprop,
    "adadelta": fused.adadelta,
    "yellowfin": yellowfin.yellowfin,
    "variance_clip": variance_clip.variance_clip,
}


def optimize(step: Step) -> list[tf.Operation]:
    """Decays the weights, then steps."""
    name = step.hparams.optimizer
    decayed = [
        shrink(target.variable, target.gradient, target.rate * target.weight_decay)
        for target in step.targets
        if target.weight_decay and not adam.includes_decay(name, target)
    ]
    with tf.control_dependencies([tf.group(decayed)] if decayed else []):
        return _OPTIMIZERS[name](step)

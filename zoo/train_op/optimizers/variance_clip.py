"""SGD that shrinks each coordinate whose gradient strays further from its mean than usual."""

import tensorflow as tf

from zoo.train_op import rows
from zoo.train_op.optimizers.step import Step, Target


def variance_clip(step: Step) -> list[tf.Operation]:
    return [write for target in step.targets for write in _update(target, step)]


def _update(target: Target, step: Step) -> list[tf.Operation]:
    hparams, gradient = step.hparams, target.gradient
    m, v = (step.state.slot(kind, target.variable) for kind in ("m", "variance"))
    mean, keep_mean = rows.blend(m, gradient, rows.values(gradient), target.cast(hparams.beta1))
    deviation = tf.math.squared_difference(rows.values(gradient), mean)
    variance, keep_variance = rows.blend(v, gradient, deviation, target.cast(hparams.beta2))
    share = tf.minimum(variance / (deviation + hparams.epsilon), 1.0)
    return [
        keep_mean,
        keep_variance,
        rows.descend(target.variable, target.rate, rows.scale(gradient, share)),
    ]

"""The optimizers. Each returns the ops that write the variables and its own state."""

from collections.abc import Sequence

import tensorflow as tf

from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.optimizers import adam, kfac, per_variable, yellowfin
from zoo.train_op.optimizers.per_variable import VariableUpdate
from zoo.train_op.regularization import shrink, weight_decay
from zoo.train_op.state import State


def optimize(
    updates: Sequence[VariableUpdate],
    curvature: kfac.Curvature,
    earlier: tf.Tensor,
    hparams: TrainOpHParams,
    state: State,
) -> list[tf.Operation]:
    """Decays the weights, then steps. `earlier` counts the steps that were applied before."""
    name, decay = hparams.optimizer, weight_decay(hparams)
    decayed = [
        shrink(update.variable, update.gradient, update.rate * decay)
        for update in updates
        if decay and update.parameter.decays and not adam.includes_decay(name, update)
    ]
    with tf.control_dependencies([tf.group(decayed)] if decayed else []):
        if name in ("adam", "adamw", "lamb"):
            return adam.Adam(hparams, state).step(updates)
        if name == "yellowfin":
            return yellowfin.YellowFin(earlier, hparams, state).step(updates)
        if name == "kfac":
            return kfac.KFac(curvature, earlier, hparams, state).step(updates)
        return [per_variable.OPTIMIZERS[name](update, hparams) for update in updates]

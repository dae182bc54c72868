"""The learning rate and Adam's beta1, as functions of the global step."""

import logging
import math

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams

_ALTERNATIVES = (
    ("warmup_steps", "warmup_epochs", "warmup_fraction"),
    ("decay_steps", "decay_epochs"),
    ("boundary_steps", "boundary_epochs"),
)
# A length in epochs is a product of floats, which may land a hair above a whole step.
_ROUNDING = 1e-9


def learning_rate(hparams: TrainOpHParams, step: tf.Tensor) -> tf.Tensor:
    """The rate for the update that follows `step` finished steps."""
    _warn_of_overridden_lengths(hparams)
    done = tf.cast(step, tf.float64)
    rate = _decayed(hparams, done)
    if warmup := _warmup_length(hparams):
        rate *= tf.minimum((done + 1) / warmup, 1.0)
    return tf.cast(rate, tf.float32)


def beta1(hparams: TrainOpHParams, step: tf.Tensor) -> tf.Tensor:
    if hparams.final_beta1 is None:
        return tf.constant(hparams.beta1, tf.float32)
    progress = tf.minimum(_progress(hparams, tf.cast(step, tf.float64), "final_beta1"), 1.0)
    return tf.cast(hparams.beta1 + (hparams.final_beta1 - hparams.beta1) * progress, tf.float32)


def _decayed(hparams: TrainOpHParams, done: tf.Tensor) -> tf.Tensor:
    peak, floor = tf.constant(hparams.learning_rate, tf.float64), hparams.min_learning_rate
    if hparams.lr_decay == "constant":
        return peak
    if hparams.lr_decay == "noam":  # Vaswani et al. (2017), scaled to peak at `learning_rate`
        factor = tf.minimum(tf.sqrt(_warmup_length(hparams) / (done + 1)), 1.0)
        return tf.maximum(peak * factor, floor)
    if hparams.lr_decay == "piecewise":
        return tf.maximum(peak * _piecewise_factor(hparams, done), floor)
    progress = _progress(hparams, done, f"lr_decay={hparams.lr_decay}")
    if hparams.lr_decay == "exponential":
        exponent = tf.floor(progress + _ROUNDING) if hparams.staircase else progress
        return tf.maximum(peak * tf.constant(hparams.decay_rate, tf.float64) ** exponent, floor)
    progress = tf.minimum(progress, 1.0)
    if hparams.lr_decay == "cosine":
        left = (1 + tf.cos(math.pi * progress)) / 2
    else:
        left = (1 - progress) ** (1.0 if hparams.lr_decay == "linear" else hparams.decay_power)
    return floor + (peak - floor) * left


def _piecewise_factor(hparams: TrainOpHParams, done: tf.Tensor) -> tf.Tensor:
    boundaries = list(map(float, hparams.boundary_steps)) or [
        _in_steps(hparams, epochs, "boundary_epochs") for epochs in hparams.boundary_epochs
    ]
    factors = hparams.boundary_factors or [
        hparams.decay_rate ** (index + 1) for index in range(len(boundaries))
    ]
    passed = tf.math.count_nonzero(done + _ROUNDING >= tf.constant(boundaries, tf.float64))
    return tf.gather(tf.constant([1.0, *factors], tf.float64), passed)


def _progress(hparams: TrainOpHParams, done: tf.Tensor, user: str) -> tf.Tensor:
    """Decay lengths since the end of the warm-up."""
    warmup = _warmup_length(hparams)
    if hparams.decay_steps is not None:
        length = float(hparams.decay_steps)
    elif hparams.decay_epochs is not None:
        length = _in_steps(hparams, hparams.decay_epochs, "decay_epochs")
    elif hparams.total_steps is not None:
        length = max(hparams.total_steps - warmup, 1.0)
    else:
        raise ZooError(f"{user} needs a length: set decay_steps, decay_epochs or total_steps")
    return tf.maximum(done - warmup, 0.0) / length


def _warmup_length(hparams: TrainOpHParams) -> float:
    if hparams.warmup_steps is not None:
        return float(hparams.warmup_steps)
    if hparams.warmup_epochs is not None:
        return hparams.warmup_epochs and _in_steps(hparams, hparams.warmup_epochs, "warmup_epochs")
    if not hparams.warmup_fraction:
        return 0.0
    if hparams.total_steps is None:
        raise ZooError("warmup_fraction needs total_steps: set that, or use warmup_steps")
    return max(hparams.warmup_fraction * hparams.total_steps, 1.0)


def _in_steps(hparams: TrainOpHParams, epochs: float, name: str) -> float:
    if hparams.steps_per_epoch is None:
        in_steps = name.replace("epochs", "steps")
        raise ZooError(f"{name} needs steps_per_epoch: set that, or use {in_steps}")
    return float(epochs * hparams.steps_per_epoch)


def _warn_of_overridden_lengths(hparams: TrainOpHParams) -> None:
    for names in _ALTERNATIVES:
        given = [name for name in names if getattr(hparams, name) not in (None, ())]
        for ignored in given[1:]:
            logging.getLogger(__name__).warning("%s is ignored, as %s is set", ignored, given[0])

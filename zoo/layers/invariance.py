"""Losses that teach a network, without labels, that an image and an altered copy are alike."""

import dataclasses
from typing import Annotated

import tensorflow as tf
from annotated_types import Ge, Le

from zoo.hparams import HParams
from zoo.hparams.validation import BelowOne, NotNegative
from zoo.layers.augmentation import augment
from zoo.layers.randomness import step_key

_TEMPERATURE, _SINKHORN_ROUNDS = 0.5, 3
_TINY = 1e-8


@dataclasses.dataclass(frozen=True, kw_only=True)
class InvarianceHParams(HParams):
    invariance_weight: NotNegative = 20.0
    balance_weight: NotNegative = 0.5  # within that
    max_shift: BelowOne = 0.1
    max_rotation: Annotated[float, Ge(0), Le(180)] = 25.0
    max_zoom: BelowOne = 0.2
    max_gamma: Annotated[float, Ge(1), Le(100)] = 3.0  # or images would be sorted by their ink


def altered(images: tf.Tensor, hparams: InvarianceHParams) -> tf.Tensor:
    """[B, H, W, C] from 0 to 1, each moved, and made lighter or darker."""
    moves = {"shift": hparams.max_shift, "rotation": hparams.max_rotation, "zoom": hparams.max_zoom}
    draws = tf.random.stateless_uniform(
        [tf.shape(images)[0], 1, 1, 1], step_key("gamma"), -1.0, 1.0
    )
    logs = tf.math.log(tf.maximum(augment(images, **moves, flip=False), _TINY))
    return tf.exp(logs * hparams.max_gamma**draws)


def shared_information(one: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """Between two sets of probabilities [B, categories], over the batch (Ji et al., 2019)."""
    joint = tf.matmul(one, other, transpose_a=True)
    joint = tf.math.divide_no_nan(joint + tf.transpose(joint), 2 * tf.reduce_sum(joint))
    logs = tf.math.log(tf.reduce_sum(joint, axis=1) + _TINY)
    return tf.reduce_sum(joint * (tf.math.log(joint + _TINY) - logs - logs[:, tf.newaxis]))


def balancing_loss(logits: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """Teaches the `other` view these categories, once they are equally common (Caron et al., 2020).

    Unlike the information, it keeps a gradient when a sure network has left a category empty.
    """
    for _ in range(_SINKHORN_ROUNDS):
        logits = tf.nn.log_softmax(tf.nn.log_softmax(logits, axis=1), axis=0)
    targets = tf.stop_gradient(tf.nn.softmax(logits))
    return -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(other), axis=1))


def contrastive_loss(one: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """Of finding each of [B, size] among the others by its cosine (Chen et al., 2020)."""
    one, other = (tf.math.l2_normalize(x, axis=1) for x in (one, other))
    logits = tf.matmul(one, other, transpose_b=True) / _TEMPERATURE
    both_ways = tf.nn.log_softmax(logits, axis=0) + tf.nn.log_softmax(logits, axis=1)
    return -tf.reduce_mean(tf.linalg.diag_part(both_ways)) / 2

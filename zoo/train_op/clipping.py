"""Clips gradients, group by group."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from zoo.hparams.train_op import Clip, TrainOpHParams, VariableGroup
from zoo.train_op import rows
from zoo.train_op.selection import Parameter


class Clipped(NamedTuple):
    gradients: list[rows.Scaled]
    # These two cost nothing unless a hook fetches them.
    norm: tf.Tensor
    changed: tf.Tensor


def clip_gradients(
    gradients: Sequence[rows.Scaled],
    squared_norms: tf.Tensor,  # [gradients]
    parameters: Sequence[Parameter],
    hparams: TrainOpHParams,
) -> Clipped:
    pools: dict[VariableGroup | None, list[int]] = collections.defaultdict(list)
    for index, parameter in enumerate(parameters):
        group = parameter.group
        pools[group if group.clip or group.clip_threshold else None].append(index)
    clipped, parts = list(gradients), []
    for owner, indices in pools.items():
        part = _clip(
            [gradients[index] for index in indices],
            tf.gather(squared_norms, indices) if len(pools) > 1 else squared_norms,
            (owner and owner.clip) or hparams.clip,
            float((owner and owner.clip_threshold) or hparams.clip_threshold),
        )
        parts.append(part)
        for index, gradient in zip(indices, part.gradients, strict=True):
            clipped[index] = gradient
    if len(parts) == 1:
        return parts[0]
    norm = tf.norm(tf.stack([part.norm for part in parts]))
    return Clipped(clipped, norm, tf.reduce_any([part.changed for part in parts]))


def global_norm(squared_norms: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum(squared_norms))


def _clip(scaled: list[rows.Scaled], squares: tf.Tensor, clip: Clip, limit: float) -> Clipped:
    if clip == "none":
        return Clipped(scaled, global_norm(squares), tf.constant(False))
    gradients = [gradient.product for gradient in scaled]
    if clip == "global_norm":
        norm = global_norm(squares)
        factor = limit / tf.maximum(norm, limit)
        return Clipped([rows.Scaled(g, factor) for g in gradients], norm * factor, norm > limit)
    if clip == "norm":
        norms = tf.sqrt(squares)
        factors = limit / tf.maximum(norms, limit)
        scaled = list(map(rows.Scaled, gradients, tf.unstack(factors)))
        return Clipped(scaled, tf.norm(norms * factors), tf.reduce_any(norms > limit))

    def by_value(values: tf.Tensor) -> tf.Tensor:
        low, high = (tf.constant(bound, values.dtype) for bound in (-limit, limit))
        return tf.raw_ops.ClipByValue(t=values, clip_value_min=low, clip_value_max=high)

    clipped = [rows.transform(gradient, by_value) for gradient in gradients]
    beyond = tf.reduce_any([tf.reduce_any(tf.abs(rows.values(g)) > limit) for g in gradients])
    norm = global_norm(rows.squared_norms(clipped))
    return Clipped([rows.Scaled(gradient) for gradient in clipped], norm, beyond)

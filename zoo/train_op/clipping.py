"""Scales and clips gradients, group by group."""

import collections
import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from hooks.signals import Gradient
from zoo.hparams.train_op import TrainOpHParams, VariableGroup
from zoo.train_op import rows
from zoo.train_op.selection import Parameter


@dataclasses.dataclass(frozen=True, eq=False)
class Clipped:
    gradients: list[Gradient]
    # These two cost nothing unless a hook fetches them.
    norm: tf.Tensor
    changed: tf.Tensor


def scale_gradients(
    gradients: Sequence[Gradient], parameters: Sequence[Parameter]
) -> list[Gradient]:
    scales = [parameter.group.gradient_scale for parameter in parameters]
    return [g if s == 1 else rows.scale(g, s) for g, s in zip(gradients, scales, strict=True)]


def clip_gradients(
    gradients: Sequence[Gradient],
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
        part = _CLIPS[(owner and owner.clip) or hparams.clip](
            [gradients[index] for index in indices],
            tf.gather(squared_norms, indices) if len(pools) > 1 else squared_norms,
            float((owner and owner.clip_threshold) or hparams.clip_threshold),
        )
        parts.append(part)
        for index, gradient in zip(indices, part.gradients, strict=True):
            clipped[index] = gradient
    if len(parts) == 1:
        return parts[0]
    norm = tf.norm(tf.stack([part.norm for part in parts]))
    return Clipped(clipped, norm, tf.reduce_any([part.changed for part in parts]))


def _by_global_norm(gradients: list[Gradient], squares: tf.Tensor, limit: float) -> Clipped:
    norm = _root_of_sum(squares)
    factor = limit / tf.maximum(norm, limit)
    return Clipped([rows.scale(g, factor) for g in gradients], norm * factor, norm > limit)


def _by_norm(gradients: list[Gradient], squares: tf.Tensor, limit: float) -> Clipped:
    norms = tf.sqrt(squares)
    factors = limit / tf.maximum(norms, limit)
    clipped = list(map(rows.scale, gradients, tf.unstack(factors)))
    return Clipped(clipped, tf.norm(norms * factors), tf.reduce_any(norms > limit))


def _by_value(gradients: list[Gradient], squares: tf.Tensor, limit: float) -> Clipped:
    def clip(values: tf.Tensor) -> tf.Tensor:
        low, high = (tf.constant(bound, values.dtype) for bound in (-limit, limit))
        return tf.raw_ops.ClipByValue(t=values, clip_value_min=low, clip_value_max=high)

    clipped = [rows.transform(gradient, clip) for gradient in gradients]
    norm = _root_of_sum(rows.squared_norms([rows.values(gradient) for gradient in clipped]))
    beyond = [tf.reduce_any(tf.abs(rows.values(gradient)) > limit) for gradient in gradients]
    return Clipped(clipped, norm, tf.reduce_any(beyond))


def _not_at_all(gradients: list[Gradient], squares: tf.Tensor, limit: float) -> Clipped:
    return Clipped(gradients, _root_of_sum(squares), tf.constant(False))


def _root_of_sum(squares: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum(squares))


_CLIPS = {
    "global_norm": _by_global_norm,
    "norm": _by_norm,
    "value": _by_value,
    "none": _not_at_all,
}

"""K-FAC (Martens and Grosse, 2015), with the cold start and KL clip of Wu and others (2017).

A layer's block of the Fisher matrix is taken to be A ⊗ G, the second moments of its inputs and of
the gradients at its outputs. The natural gradient of a kernel is then A⁻¹ ∇W G⁻¹.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.kronecker import KroneckerLayer, is_measuring
from zoo.train_op.optimizers.per_variable import VariableUpdate, momentum
from zoo.train_op.state import State, assign, name_of, read, when

_SIDES = ("inputs", "outputs")


class Curvature(NamedTuple):
    layers: Sequence[KroneckerLayer]
    factors: Sequence[tf.Tensor]  # of this step: each layer's A, and then its G


class KFac:
    def __init__(
        self, curvature: Curvature, earlier: tf.Tensor, hparams: TrainOpHParams, state: State
    ) -> None:
        self._layers, self._factors = curvature
        self._hparams, self._state = hparams, state
        self._since_cold = earlier - hparams.kfac_cold_steps

    def step(self, updates: Sequence[VariableUpdate]) -> list[tf.Operation]:
        """Every variable takes a momentum step: a layer's along its natural gradient."""
        hparams, by_name = self._hparams, {name_of(one.variable): one for one in updates}
        own = [
            [by_name[name_of(v)] for v in (layer.kernel, layer.bias) if v is not None]
            for layer in self._layers
        ]
        is_warm = self._since_cold >= 0
        is_due = is_warm & tf.equal(self._since_cold % hparams.kfac_invert_every, 0)
        with tf.control_dependencies([measured := when(is_measuring(hparams), self._average)]):
            inverted = when(is_due, lambda: map(self._invert, self._layers))
        with tf.control_dependencies([inverted]):
            plain = [[tf.convert_to_tensor(one.gradient) for one in layer] for layer in own]
            directions = tf.cond(is_warm, lambda: self._natural(own), lambda: plain)
        for update, direction in zip(*map(tf.nest.flatten, (own, directions)), strict=True):
            by_name[name_of(update.variable)] = update.along(direction)
        return [measured.op, *(momentum(update, hparams) for update in by_name.values())]

    def _slots(self, kind: str, layer: KroneckerLayer) -> list[tf.Variable]:
        return [
            self._state.slot(
                f"kfac_{kind}_{side}", layer.kernel, functools.partial(tf.zeros, [n, n])
            )
            for side, n in zip(_SIDES, layer.sizes, strict=True)
        ]

    def _average(self) -> list[tf.Operation]:
        """A plain mean at first, so that the zeros which it starts from count for nothing."""
        counter = self._state.shared("kfac_measurements", 0.0)
        count = read(counter) + 1
        rate = tf.maximum(1 / count, 1 - self._hparams.kfac_decay)
        stores = [store for layer in self._layers for store in self._slots("factor", layer)]
        pairs = zip(stores, map(read, stores), self._factors, strict=True)
        return [
            assign(counter, count),
            *(assign(s, old + rate * (new - old)) for s, old, new in pairs),
        ]

    def _invert(self, layer: KroneckerLayer) -> tf.Operation:
        """The damping is shared between the factors by their mean eigenvalues (section 6.3)."""
        factors = [tf.cast(read(store), tf.float64) for store in self._slots("factor", layer)]
        a, g = (tf.reduce_mean(tf.linalg.diag_part(factor)) for factor in factors)
        balance = tf.where((a > 0) & (g > 0), tf.sqrt(a / g), tf.ones_like(a))
        writes = []
        for store, factor, share in zip(
            self._slots("inverse", layer), factors, (balance, 1 / balance), strict=True
        ):
            damping = share * self._hparams.kfac_damping**0.5
            damped = tf.linalg.set_diag(factor, tf.linalg.diag_part(factor) + damping)
            writes.append(assign(store, tf.cast(tf.linalg.inv(damped), tf.float32)))
        return tf.group(writes)

    def _natural(self, own: Sequence[Sequence[VariableUpdate]]) -> list[list[tf.Tensor]]:
        """For each layer, the direction of its kernel and of any bias."""
        directions, divergence = [], 0.0
        for layer, updates in zip(self._layers, own, strict=True):
            parts = [tf.reshape(one.gradient, [-1, layer.sizes[1]]) for one in updates]
            gradient = tf.cast(tf.concat(parts, axis=0), tf.float32)  # the bias is the last row
            of_inputs, of_outputs = map(read, self._slots("inverse", layer))
            natural = of_inputs @ gradient @ of_outputs
            rate = tf.cast(updates[0].rate, tf.float32)
            divergence += rate**2 * tf.reduce_sum(natural * gradient)
            directions.append(tf.split(natural, [part.shape[0] for part in parts]))
        limit = self._hparams.kfac_kl_clip
        factor = tf.sqrt(limit / tf.maximum(divergence, limit))
        return [
            [
                tf.reshape(update.cast(factor * part), update.variable.shape)
                for update, part in zip(updates, parts, strict=True)
            ]
            for updates, parts in zip(own, directions, strict=True)
        ]

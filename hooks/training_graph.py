"""Finds what there is to watch in a training graph, whether or not its model_fn recorded it."""

import functools
import logging

import tensorflow as tf

from hooks import signals

_LOG = logging.getLogger(__name__)
_INPUT_OPS = ("IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional")
_RECTIFIERS = ("Relu", "Relu6")
# An unrolled recurrence has a rectifier for every time step.
_MOST_DISCOVERED_ACTIVATIONS = 64


def name_of(variable: tf.Variable) -> str:
    return str(variable.name).rsplit(":", 1)[0]


def layer_of(variable_name: str) -> str:
    return variable_name.rpartition("/")[0] or variable_name


class TrainingGraph:
    """The default graph, once its model_fn has returned. Ops are added only on request."""

    def __init__(self, loss: tf.Tensor | str | None = None) -> None:
        self._graph = tf.compat.v1.get_default_graph()
        self.global_step = tf.compat.v1.train.get_global_step()
        if self.global_step is None:
            raise ValueError("The hooks need a global step: call get_or_create_global_step().")
        self._updates = signals.updates()
        self.update = next(iter(self._updates), None)
        self.losses = self._find_losses(loss)
        gauges = signals.gauges().items()
        self.gauges = {name: one for name, one in gauges if callable(one) or self._reachable(one)}

    def _find_losses(self, loss: tf.Tensor | str | None) -> dict[str, list[tf.Tensor]]:
        """By name, "total" first. Under replication a name has a tensor for each replica."""
        found: dict[str, list[tf.Tensor]] = {"total": []}
        for name, value in signals.losses():
            if self._reachable(value):
                found.setdefault(name, []).append(value)
        if loss is not None:
            found["total"] = [self._graph.as_graph_element(loss, allow_operation=False)]
        elif not found["total"]:
            # Estimator appends its spec's loss, after any parts that tf.losses put there.
            found["total"] = tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.LOSSES)[-1:]
        if not found["total"]:
            raise ValueError("The hooks found no loss: pass loss=, or call record_loss('total').")
        return found

    def _reachable(self, tensor: tf.Tensor) -> bool:
        """False inside a loop or a branch, from where nothing can be fetched."""
        return tensor.graph is self._graph and self._graph.is_fetchable(tensor.op)

    @functools.cached_property
    def forward_ops(self) -> list[tf.Operation]:
        """What the loss depends on, in the order in which it was built."""
        pending = [tensor.op for tensor in self.losses["total"]]
        needed = set(pending)
        while pending:
            for tensor in pending.pop().inputs:
                if tensor.op not in needed:
                    needed.add(tensor.op)
                    pending.append(tensor.op)
        operations = self._graph.get_operations()
        return [op for op in operations if op in needed and self._graph.is_fetchable(op)]

    @functools.cached_property
    def input_ops(self) -> list[tf.Operation]:
        return [op for op in self.forward_ops if op.type in _INPUT_OPS]

    @functools.cached_property
    def activations(self) -> list[signals.Activation]:
        """The first of each name, which under replication is the first replica's."""
        by_name: dict[str, signals.Activation] = {}
        for activation in signals.activations() or self._rectifiers():
            if self._reachable(activation.values) and activation.values.dtype.is_floating:
                by_name.setdefault(activation.name, activation)
        return list(by_name.values())

    def _rectifiers(self) -> list[signals.Activation]:
        found = []
        for op in self.forward_ops:
            if op.type in _RECTIFIERS:
                name = layer_of(op.name) if op.name.endswith(op.type) else op.name
                found.append(signals.Activation(name, op.outputs[0], rectified=True))
        return found[:_MOST_DISCOVERED_ACTIVATIONS]

    @functools.cached_property
    def frozen(self) -> list[tf.Variable]:
        if self.update:
            # What one of several train ops leaves alone, another may train.
            each = [{v.name for v in update.frozen} for update in self._updates]
            return [v for v in self.update.frozen if all(v.name in names for names in each)]
        return [v for v in tf.compat.v1.model_variables() if not v.trainable]

    @functools.cached_property
    def trained(self) -> list[tf.Variable]:
        frozen = {variable.name for variable in self.frozen}
        recorded = [v for update in self._updates for _, v in update.gradients]
        variables = {v.name: v for v in [*tf.compat.v1.trainable_variables(), *recorded]}.values()
        return [v for v in variables if v.name not in frozen and v.dtype.is_floating]

    @functools.cached_property
    def gradients(self) -> dict[str, signals.Gradient | None]:
        """By variable name; None for a variable that has none. Empty if they cannot be had."""
        if not self.update:
            return self._derive_gradients()
        found: dict[str, signals.Gradient | None] = {}
        for update in self._updates:
            for gradient, variable in update.gradients:
                found.setdefault(name_of(variable), gradient)
        for update in self._updates:
            for variable in update.without_gradient:
                found.setdefault(name_of(variable), None)
        return found

    def _derive_gradients(self) -> dict[str, signals.Gradient | None]:
        if tf.distribute.get_strategy().num_replicas_in_sync > 1:
            _LOG.warning("Over several replicas the hooks see gradients only by record_update().")
            return {}
        if not self.trained:
            return {}
        try:
            gradients = tf.compat.v1.gradients(
                self.losses["total"], self.trained, colocate_gradients_with_ops=True
            )
        except LookupError:
            _LOG.warning("The loss has an op with no gradient, so the hooks show no gradients.")
            return {}
        if all(gradient is None for gradient in gradients):
            return {}  # The reported loss is not the one that is minimised.
        return {name_of(v): g for v, g in zip(self.trained, gradients, strict=True)}

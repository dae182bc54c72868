"""Runs the model's UPDATE_OPS, such as batch norm's, and undoes them if the step is dropped.

They were built before the train op, so they cannot move into its branch. Instead the variables
that they write are found in the graph, noted before a step's first write, and put back.
"""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from zoo.bridge.graph import run_after
from zoo.hparams.patterns import matches
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import counters
from zoo.train_op.selection import Selection
from zoo.train_op.state import State, assign, has_handle, is_state, name_of, read, top_level, when

# Any other op that takes a variable's handle may write it: a branch or a function can.
_READERS = {
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarIsInitializedOp",
    "VariableShape",
}


class UpdateOps:
    """Those of the trained scopes. An op is known by the name of the variable that it writes."""

    def __init__(self, hparams: TrainOpHParams, selection: Selection) -> None:
        owners, patterns = _untrainable_variables(), hparams.train_only
        self._accumulates = hparams.accumulate_steps > 1
        self._ops = []
        for op in _ungrouped(tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.UPDATE_OPS)):
            name = next((name_of(owners[handle]) for _, handle in _writes([op], owners)), op.name)
            if matches(patterns, name) if patterns else _is_ours(name, selection):
                self._ops.append(op)
        self._writers = collections.defaultdict(list)  # by the handle of one copy of a variable
        for writer, handle in _writes(self._ops, owners):
            self._writers[handle].append(writer)
        self._written = list({name_of(owners[h]): owners[h] for h in self._writers}.values())

    def run(self, dropped: tf.Tensor, state: State) -> tf.Operation:
        if not self._written:
            return tf.group(self._ops)
        with top_level():  # free of the caller's control dependencies, which may include writers
            earlier = self._at_start_of_step(state)
        for variable, value in zip(self._written, earlier, strict=True):
            for writer in self._writers[variable.handle.op]:
                run_after(writer, value.op)
        with tf.control_dependencies(self._ops):
            return tf.group(when(dropped, lambda: map(assign, self._written, earlier)))

    def _at_start_of_step(self, state: State) -> list[tf.Tensor]:
        if not self._accumulates:
            return [read(variable) for variable in self._written]

        def store_for(variable: tf.Variable) -> tf.Variable:
            any_shape = tf.TensorShape(None)
            return state.slot(
                "earlier", variable, lambda: tf.zeros([], variable.dtype), shape=any_shape
            )

        stores = [store_for(variable) for variable in self._written]
        is_first = tf.equal(counters.micro_step(), 0)
        noted = when(is_first, lambda: map(assign, stores, map(read, self._written)))
        with tf.control_dependencies([noted]):
            return [read(store) for store in stores]


def _is_ours(name: str, selection: Selection) -> bool:
    """Whether the nearest scope with trainable variables has one that is not frozen."""
    ours = [name_of(v) for v in (*selection.variables, *selection.without_gradient)]
    frozen = [name_of(variable) for variable in selection.frozen]
    while name := name.rpartition("/")[0]:
        if any(other.startswith(f"{name}/") for other in ours):
            return True
        if any(other.startswith(f"{name}/") for other in frozen):
            return False
    return True


def _untrainable_variables() -> dict[tf.Operation, tf.Variable]:
    """The model's, by the handle of each of their copies."""
    step = tf.compat.v1.train.get_global_step()
    return {
        copy.handle.op: variable
        for variable in tf.compat.v1.global_variables() + tf.compat.v1.local_variables()
        if not (variable.trainable or variable is step or is_state(variable.name))
        for copy in tf.distribute.get_strategy().experimental_local_results(variable)
        if has_handle(copy)
    }


def _ungrouped(entries: Iterable[Any]) -> Iterator[tf.Operation]:
    for entry in entries:
        for part in tf.nest.flatten(tf.distribute.get_strategy().experimental_local_results(entry)):
            op = part if isinstance(part, tf.Operation) else part.op
            yield from _ungrouped(op.control_inputs) if op.type == "NoOp" else [op]


def _writes(
    ops: Iterable[tf.Operation], handles: dict[tf.Operation, tf.Variable]
) -> Iterator[tuple[tf.Operation, tf.Operation]]:
    """Each (writer, handle) among these ops and all that they depend on, the nearest first."""
    queue = collections.deque(dict.fromkeys(ops))
    seen = set(queue)
    while queue:
        op = queue.popleft()
        sources = [tensor.op for tensor in op.inputs]
        if op.type not in _READERS:
            yield from ((op, source) for source in sources if source in handles)
        for source in (*sources, *op.control_inputs):
            if source not in seen:
                seen.add(source)
                queue.append(source)

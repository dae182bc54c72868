"""Runs the model's UPDATE_OPS, such as batch norm's, and undoes them if the step is dropped.

They were built before the train op, so they cannot move into its branch. Instead the variables
that they write are found in the graph, noted before a step's first write, and put back.
"""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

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


@dataclasses.dataclass(frozen=True, eq=False)
class UpdateOps:
    ops: list[tf.Operation]
    written: list[tf.Variable]
    writers: dict[tf.Operation, list[tf.Operation]]  # by the handle of one copy of a variable


def find_update_ops(hparams: TrainOpHParams, selection: Selection) -> UpdateOps:
    """Those of the trained scopes. An op is known by the name of the variable that it writes."""
    owners = _untrainable_variables()
    ops = []
    for op in _ungrouped(tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.UPDATE_OPS)):
        name = next((name_of(owners[handle]) for _, handle in _writes([op], owners)), op.name)
        if matches(hparams.train_only, name) if hparams.train_only else _is_ours(name, selection):
            ops.append(op)
    writers = collections.defaultdict(list)
    for writer, handle in _writes(ops, owners):
        writers[handle].append(writer)
    written = {name_of(owners[handle]): owners[handle] for handle in writers}
    return UpdateOps(ops, list(written.values()), writers)


def run_update_ops(
    updates: UpdateOps, dropped: tf.Tensor, accumulate_steps: int, state: State
) -> tf.Operation:
    if not updates.written:
        return tf.group(updates.ops)
    with top_level():  # free of the caller's control dependencies, which may include the writers
        earlier = _at_start_of_step(updates.written, accumulate_steps, state)
    for variable, value in zip(updates.written, earlier, strict=True):
        for writer in updates.writers[variable.handle.op]:
            # TensorFlow has no public way to make an op that exists wait for a new one.
            writer._add_control_input(value.op)
    with tf.control_dependencies(updates.ops):
        return tf.group(when(dropped, lambda: map(assign, updates.written, earlier)))


def _at_start_of_step(
    variables: Sequence[tf.Variable], accumulate_steps: int, state: State
) -> list[tf.Tensor]:
    if accumulate_steps == 1:
        return [read(variable) for variable in variables]

    def store_for(variable: tf.Variable) -> tf.Variable:
        any_shape = tf.TensorShape(None)
        return state.slot(
            "earlier", variable, lambda: tf.zeros([], variable.dtype), shape=any_shape
        )

    stores = [store_for(variable) for variable in variables]
    noted = when(
        tf.equal(counters.micro_step(), 0), lambda: map(assign, stores, map(read, variables))
    )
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

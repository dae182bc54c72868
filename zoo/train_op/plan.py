"""What is settled about a train op before its ops are built, and how several share a graph."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from hooks.signals import Gradient
from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.selection import Selection, select
from zoo.train_op.state import State, name_of
from zoo.train_op.update_ops import UpdateOps, find_update_ops

_PLANS = ("zoo", "plans")


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    hparams: TrainOpHParams
    selection: Selection
    update_ops: UpdateOps
    state: State
    owns_clock: bool  # it is the graph's first, and so advances the global step


def make_plan(
    hparams: TrainOpHParams, chosen: Sequence[tf.Variable], gradients: Sequence[Gradient | None]
) -> Plan:
    selection = select(hparams, chosen, gradients)
    earlier = tf.compat.v1.get_collection(_PLANS)
    for other in earlier:
        _check_can_share_graph(other, hparams, selection)
    update_ops = find_update_ops(hparams, selection)
    plan = Plan(hparams, selection, update_ops, State(len(earlier)), owns_clock=not earlier)
    tf.compat.v1.add_to_collection(_PLANS, plan)
    return plan


def _check_can_share_graph(other: Plan, hparams: TrainOpHParams, selection: Selection) -> None:
    if other.hparams.accumulate_steps != hparams.accumulate_steps:
        raise ZooError(
            "the train ops of a graph share its steps, so they need the same accumulate_steps, "
            f"not {other.hparams.accumulate_steps} and {hparams.accumulate_steps}"
        )
    taken = set(map(name_of, other.selection.variables))
    for name in map(name_of, selection.variables):
        if name in taken:
            raise ZooError(
                f"{name} is trained by two train ops: part them with train_only or variables=, "
                "or add the losses"
            )

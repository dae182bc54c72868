"""Which variables a train op trains, and how it treats each."""

import dataclasses
import logging
from collections.abc import Iterable

import tensorflow as tf

from hooks.signals import Gradient
from zoo.base.errors import ZooError
from zoo.hparams.patterns import matches, require_match
from zoo.hparams.train_op import TrainOpHParams, VariableGroup
from zoo.train_op.state import has_handle, name_of


@dataclasses.dataclass(frozen=True, eq=False)
class Parameter:
    variable: tf.Variable
    group: VariableGroup
    decays: bool  # L2 and weight decay apply to it


def choose_variables(
    hparams: TrainOpHParams, variables: Iterable[tf.Variable] | None
) -> list[tf.Variable]:
    offered = tf.compat.v1.trainable_variables() if variables is None else variables
    by_name = {name_of(variable): variable for variable in offered}
    if not by_name:
        raise ZooError("there is no variable to train")
    require_match("train_only", hparams.train_only, list(by_name))
    known = [*by_name, *map(name_of, tf.compat.v1.trainable_variables())]
    require_match("groups", [group.pattern for group in hparams.groups], known)
    patterns = hparams.train_only
    return [v for name, v in by_name.items() if not patterns or matches(patterns, name)]


class Selection:
    """Sorts the graph's variables into trained, without a gradient, and frozen."""

    def __init__(
        self, hparams: TrainOpHParams, chosen: list[tf.Variable], gradients: list[Gradient | None]
    ) -> None:
        pairs = list(zip(chosen, gradients, strict=True))
        self.variables = [variable for variable, gradient in pairs if gradient is not None]
        self.without_gradient = [variable for variable, gradient in pairs if gradient is None]
        names = ", ".join(map(name_of, self.without_gradient))
        if not self.variables:
            raise ZooError(f"the loss has no gradient for any of the variables to train: {names}")
        if self.without_gradient:
            logging.getLogger(__name__).warning("not trained, for lack of a gradient: %s", names)
        ours = set(map(name_of, chosen))
        self.frozen = [v for v in tf.compat.v1.trainable_variables() if name_of(v) not in ours]
        self.parameters = [_parameter(variable, hparams) for variable in self.variables]


def _parameter(variable: tf.Variable, hparams: TrainOpHParams) -> Parameter:
    name = name_of(variable)
    if not has_handle(variable):
        raise ZooError(f"{name} is a reference variable: create it with use_resource=True")
    if variable.dtype not in (tf.float32, tf.float64):
        raise ZooError(
            f"{name} is {variable.dtype.name}, in which small updates are lost: "
            "keep the variable in float32, and cast it where it is used"
        )
    matching = (g for g in hparams.groups if matches([g.pattern], name))
    group = next(matching, None) or VariableGroup(pattern=".*")
    return Parameter(variable, group, decays=not matches(hparams.no_decay, name))

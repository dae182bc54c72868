"""How a model_fn tells the hooks what there is to watch. Recording adds no work to a step."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

import tensorflow as tf

# Collections whose keys are not strings stay out of checkpoints' and exports' meta graphs.
_LOSSES = ("hooks", "losses")
_ACTIVATIONS = ("hooks", "activations")
_UPDATES = ("hooks", "updates")
_GAUGES = ("hooks", "gauges")
FIXED_WEIGHTS = ("hooks", "fixed weights")  # made untrainable, so that no train op knows of them

# The gauges of an agent, which the progress bar and the doctor know.
ENVIRONMENT_STEPS = "environment/steps"
EPISODE_RETURN = "environment/episode_return"  # the mean of the latest episodes of training
LARGEST_RETURN = "environment/largest_return"  # discounted, that the rewards so far could add up to
RANDOMNESS = "agent/randomness"  # of its policy: 1 at the start, and 0 with no entropy left
Q_VALUE = "agent/q_value"  # the mean over a batch

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices
Gauge: TypeAlias = tf.Tensor | Callable[[], float]


@dataclasses.dataclass(frozen=True)
class Activation:
    name: str  # the layer's variable scope
    values: tf.Tensor  # [batch, ..., units]
    rectified: bool  # it comes from a ReLU, so a unit that is always zero is dead


@dataclasses.dataclass(frozen=True, kw_only=True)
class Update:
    """One train op. Fetch its tensors in the `Session.run` of that op."""

    # Before clipping; combined over replicas and micro-batches on the run that closes a step.
    gradients: Sequence[tuple[Gradient, tf.Variable]]
    without_gradient: Sequence[tf.Variable] = ()
    frozen: Sequence[tf.Variable] = ()
    step: tf.Tensor | None = None  # int64: the global step after this run
    closes_step: tf.Tensor | None = None  # bool: False for all micro-batches but a step's last
    learning_rate: tf.Tensor | None = None
    norm_before_clipping: tf.Tensor | None = None
    norm_after_clipping: tf.Tensor | None = None
    clipped: tf.Tensor | None = None  # bool
    skipped: tf.Tensor | None = None  # bool: the step was not finite, and changed nothing


def record_loss(name: str, value: tf.Tensor) -> None:
    """Records a part of the loss. The name "total" is for the sum that is minimised."""
    tf.compat.v1.add_to_collection(_LOSSES, (name, value))


def record_gauge(name: str, value: Gauge) -> None:
    """Records any other number. Each summary has its latest value, if that is finite.

    A function costs the steps nothing: it is called only for a summary or for the progress bar.
    """
    tf.compat.v1.add_to_collection(_GAUGES, (name, value))


def record_activation(name: str, values: tf.Tensor, *, rectified: bool = False) -> None:
    tf.compat.v1.add_to_collection(_ACTIVATIONS, Activation(name, values, rectified))


def record_update(update: Update) -> None:
    tf.compat.v1.add_to_collection(_UPDATES, update)


def losses() -> list[tuple[str, tf.Tensor]]:
    return list(tf.compat.v1.get_collection(_LOSSES))


def gauges() -> dict[str, Gauge]:
    return dict(tf.compat.v1.get_collection(_GAUGES))


def activations() -> list[Activation]:
    return list(tf.compat.v1.get_collection(_ACTIVATIONS))


def updates() -> list[Update]:
    return list(tf.compat.v1.get_collection(_UPDATES))

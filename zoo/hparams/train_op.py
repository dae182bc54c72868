"""Everything that decides an update. docs/train-op.md gives the formulas."""

import dataclasses
from typing import Literal

from zoo.base.errors import ZooError
from zoo.hparams.patterns import Pattern
from zoo.hparams.validation import (
    BelowOne,
    Count,
    NotNegative,
    Positive,
    Steps,
    UpToOne,
    check_fields,
)

Optimizer = Literal[
    "sgd",
    "momentum",
    "adam",
    "adamw",
    "lamb",
    "adagrad",
    "rmsprop",
    "adadelta",
    "yellowfin",
    "variance_clip",
    "kfac",
]
Decay = Literal["constant", "exponential", "linear", "polynomial", "cosine", "piecewise", "noam"]
Clip = Literal["global_norm", "norm", "value", "none"]

BIASES_AND_NORMS = (
    r"(\w+_)?bias(es)?(_\w+)?",
    "scale|offset|beta|gamma",
    r"(?i:\w*(layer|batch)_?norm\w*)",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class VariableGroup:
    """Variables that are treated apart. A variable belongs to the first group that matches it."""

    pattern: Pattern
    learning_rate_factor: NotNegative = 1.0
    gradient_scale: NotNegative = 1.0
    # With either of these, the group is clipped by itself.
    clip: Clip | None = None
    clip_threshold: Positive | None = None

    def __post_init__(self) -> None:
        check_fields(self, VariableGroup)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainOpHParams:
    optimizer: Optimizer = "adam"
    learning_rate: NotNegative = 1e-3
    momentum: BelowOne = 0.9
    nesterov: bool = False
    beta1: BelowOne = 0.9
    final_beta1: BelowOne | None = None
    beta2: BelowOne = 0.999
    rho: BelowOne = 0.9
    rmsprop_momentum: BelowOne = 0.0
    epsilon: Positive = 1e-8
    sparse_updates: bool = True  # whether a table's rows rest in the steps that do not use them
    kfac_damping: Positive = 1e-3
    kfac_kl_clip: Positive = 1e-3
    kfac_decay: BelowOne = 0.95
    kfac_cold_steps: Count = 10
    kfac_measure_every: Steps = 5
    kfac_invert_every: Steps = 20

    lr_decay: Decay = "constant"
    warmup_steps: Count | None = None
    warmup_epochs: NotNegative | None = None
    warmup_fraction: UpToOne | None = None
    decay_steps: Steps | None = None
    decay_epochs: Positive | None = None
    decay_rate: UpToOne = 0.1
    decay_power: Positive = 2.0
    staircase: bool = False
    boundary_steps: tuple[Steps, ...] = ()
    boundary_epochs: tuple[Positive, ...] = ()
    boundary_factors: tuple[NotNegative, ...] = ()
    min_learning_rate: NotNegative = 0.0

    clip: Clip = "global_norm"
    clip_threshold: Positive = 5.0
    l2: NotNegative = 0.0
    weight_decay: NotNegative | None = None  # None is 0.01 for adamw, and 0 for the others
    no_decay: tuple[Pattern, ...] = BIASES_AND_NORMS
    ema_decay: BelowOne = 0.0
    accumulate_steps: Steps = 1
    max_skipped_steps: Steps = 10
    train_only: tuple[Pattern, ...] = ()
    groups: tuple[VariableGroup, ...] = ()

    # Facts about the run, for the schedules that need them.
    total_steps: Count | None = None
    steps_per_epoch: Positive | None = None

    @property
    def has_adapters(self) -> bool:
        """Whether training leaves low-rank adapters, to be merged into their kernels."""
        return False

    def __post_init__(self) -> None:
        check_fields(self, TrainOpHParams)
        if self.min_learning_rate > self.learning_rate:
            raise ZooError(
                f"min_learning_rate={self.min_learning_rate} is above "
                f"learning_rate={self.learning_rate}: lower it"
            )
        warmups = (self.warmup_steps, self.warmup_epochs, self.warmup_fraction)
        if self.lr_decay == "noam" and not next((w for w in warmups if w is not None), 0):
            raise ZooError("lr_decay=noam peaks at the end of the warm-up: set warmup_steps")
        if self.lr_decay != "piecewise":
            return
        boundaries = self.boundary_steps or self.boundary_epochs
        if not boundaries:
            raise ZooError("lr_decay=piecewise needs boundary_steps or boundary_epochs")
        if list(boundaries) != sorted(set(boundaries)):
            raise ZooError(f"the boundaries must increase, and {list(boundaries)} do not")
        if self.boundary_factors and len(self.boundary_factors) != len(boundaries):
            raise ZooError(
                f"boundary_factors has {len(self.boundary_factors)} values for "
                f"{len(boundaries)} boundaries: give one for each"
            )

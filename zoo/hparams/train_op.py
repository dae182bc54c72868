"""Everything that decides an update. docs/train-op.md gives the formulas."""

import dataclasses
import math
import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, get_args

from zoo.base.errors import ZooError, nearest
from zoo.hparams.patterns import compile_pattern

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

    pattern: str
    learning_rate_factor: float = 1.0
    gradient_scale: float = 1.0
    # With either of these, the group is clipped by itself.
    clip: Clip | None = None
    clip_threshold: float | None = None

    def __post_init__(self) -> None:
        _check_pattern("a group's pattern", self.pattern)
        _check(self, _NOT_NEGATIVE, "learning_rate_factor", "gradient_scale")
        _check(self, _POSITIVE, "clip_threshold")
        if self.clip is not None:
            _check_choice("clip", self.clip, Clip)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainOpHParams:
    optimizer: Optimizer = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    nesterov: bool = False
    beta1: float = 0.9
    final_beta1: float | None = None
    beta2: float = 0.999
    rho: float = 0.9
    rmsprop_momentum: float = 0.0
    epsilon: float = 1e-8

    lr_decay: Decay = "constant"
    warmup_steps: int | None = None
    warmup_epochs: float | None = None
    warmup_fraction: float | None = None
    decay_steps: int | None = None
    decay_epochs: float | None = None
    decay_rate: float = 0.1
    decay_power: float = 2.0
    staircase: bool = False
    boundary_steps: tuple[int, ...] = ()
    boundary_epochs: tuple[float, ...] = ()
    boundary_factors: tuple[float, ...] = ()
    min_learning_rate: float = 0.0

    clip: Clip = "global_norm"
    clip_threshold: float = 5.0
    l2: float = 0.0
    weight_decay: float | None = None  # None is 0.01 for adamw, and 0 for the others
    no_decay: tuple[str, ...] = BIASES_AND_NORMS
    ema_decay: float = 0.0
    accumulate_steps: int = 1
    max_skipped_steps: int = 10
    train_only: tuple[str, ...] = ()
    groups: tuple[VariableGroup, ...] = ()

    # Facts about the run, for the schedules that need them.
    total_steps: int | None = None
    steps_per_epoch: float | None = None

    def __post_init__(self) -> None:
        self._make_tuples()
        _check_choice("optimizer", self.optimizer, Optimizer)
        _check_choice("lr_decay", self.lr_decay, Decay)
        _check_choice("clip", self.clip, Clip)
        _check(self, _BELOW_ONE, "momentum", "rmsprop_momentum", "rho", "ema_decay")
        _check(self, _BELOW_ONE, "beta1", "final_beta1", "beta2")
        _check(self, _UP_TO_ONE, "warmup_fraction", "decay_rate")
        _check(self, _NOT_NEGATIVE, "learning_rate", "min_learning_rate", "l2", "weight_decay")
        _check(self, _NOT_NEGATIVE, "warmup_epochs", "boundary_factors")
        _check(self, _POSITIVE, "epsilon", "clip_threshold", "decay_power", "decay_epochs")
        _check(self, _POSITIVE, "boundary_epochs", "steps_per_epoch")
        _check(self, _COUNT, "warmup_steps", "total_steps")
        _check(self, _POSITIVE_COUNT, "accumulate_steps", "max_skipped_steps", "decay_steps")
        _check(self, _POSITIVE_COUNT, "boundary_steps")
        for name in ("nesterov", "staircase"):
            if getattr(self, name) not in (True, False):
                raise ZooError(f"{name} must be true or false, not {getattr(self, name)!r}")
        for name in ("train_only", "no_decay"):
            for pattern in getattr(self, name):
                _check_pattern(name, pattern)
        self._check_schedule()

    def _make_tuples(self) -> None:
        for name in _TUPLES:
            value = getattr(self, name)
            items = value if isinstance(value, list | tuple) else [] if value is None else [value]
            if name == "groups":
                items = [_from_mapping(VariableGroup, item) for item in items]
            object.__setattr__(self, name, tuple(items))

    def _check_schedule(self) -> None:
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


def as_hparams(hparams: TrainOpHParams | Mapping[str, Any]) -> TrainOpHParams:
    return _from_mapping(TrainOpHParams, hparams)


_TUPLES = (
    "boundary_steps",
    "boundary_epochs",
    "boundary_factors",
    "no_decay",
    "train_only",
    "groups",
)

_Range = tuple[str, Callable[[Any], bool]]
_POSITIVE: _Range = ("a number above 0", lambda x: x > 0)
_NOT_NEGATIVE: _Range = ("a number that is 0 or more", lambda x: x >= 0)
_BELOW_ONE: _Range = ("a number that is 0 or more and below 1", lambda x: 0 <= x < 1)
_UP_TO_ONE: _Range = ("a number from 0 to 1", lambda x: 0 <= x <= 1)
_COUNT: _Range = ("a whole number that is 0 or more", lambda x: x >= 0 and x == int(x))
_POSITIVE_COUNT: _Range = ("a whole number that is 1 or more", lambda x: x >= 1 and x == int(x))

_Settings = TypeVar("_Settings", TrainOpHParams, VariableGroup)


def _from_mapping(kind: type[_Settings], given: Any) -> _Settings:
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping):
        raise ZooError(f"expected a mapping or a {kind.__name__}, not {given!r}")
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for key in given:
        if key not in fields:
            raise ZooError(f"unknown hparam {key!r}; the nearest is {nearest(str(key), fields)!r}")
    for name, field in fields.items():
        if field.default is dataclasses.MISSING and name not in given:
            raise ZooError(f"{dict(given)} needs a {name!r}")
    return kind(**given)


def _check(settings: Any, allowed: _Range, *names: str) -> None:
    wanted, holds = allowed
    base = VariableGroup if isinstance(settings, VariableGroup) else TrainOpHParams
    for name in names:
        given = getattr(settings, name)
        if given is None and getattr(base, name) is None:
            continue
        for value in given if name in _TUPLES else [given]:
            if not (isinstance(value, numbers.Real) and math.isfinite(value) and holds(value)):
                raise ZooError(f"{name} must be {wanted}, not {value!r}")


def _check_choice(name: str, value: Any, choices: Any) -> None:
    if value not in get_args(choices):
        raise ZooError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def _check_pattern(name: str, pattern: Any) -> None:
    if not isinstance(pattern, str) or not pattern.strip("/"):
        raise ZooError(f"{name} must be the name of a scope or a variable, not {pattern!r}")
    try:
        re.compile(pattern)
        compile_pattern(pattern)
    except re.error as error:
        raise ZooError(f"{name}: {pattern!r} is not a regular expression ({error.msg})") from None

"""The models, by name: each file in zoo/models, which defines `MODEL`, and the user's own."""

import dataclasses
import importlib
import pkgutil
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any, Literal

from input_fns.sources.source import Wants
from zoo import models
from zoo.base.errors import ZooError, nearest
from zoo.hparams import HParams

Direction = Literal["min", "max"]

_CLASSIFIER_METRICS: dict[str, Direction] = {
    "accuracy": "max",
    "macro_f1": "max",
    "auc": "max",
    "loss": "min",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    summary: str
    model_fn: Callable[..., Any]
    hparams: type[HParams]
    hparams_sets: Mapping[str, Mapping[str, Any]]  # each holds what differs from the defaults
    wants: Wants
    # With no --data: a TFDS set, and the sample to take when that cannot be had.
    default_data: str | None = None
    offline_data: str | None = None
    # Which way each metric improves. The first chooses the best checkpoint unless a flag does.
    metrics: Mapping[str, Direction] = dataclasses.field(default_factory=_CLASSIFIER_METRICS.copy)

    @property
    def is_users_own(self) -> bool:
        return self.wants.input_fn is not None

    def hparams_set(self, name: str) -> Mapping[str, Any]:
        sets = {"default": {}, **self.hparams_sets}
        if name not in sets:
            raise ZooError(
                f"unknown hparams set {name!r}; the nearest is {nearest(name, sets)!r} "
                f"(all: {', '.join(sets)})"
            )
        return sets[name]


_users_own: dict[str, Model] = {}


def register(
    name: str,
    model_fn: Callable[..., Any],
    input_fn: Callable[[str], Any],
    *,
    hparams: type[HParams] = HParams,
    hparams_sets: Mapping[str, Mapping[str, Any]] | None = None,
    metrics: Mapping[str, Direction] | None = None,
) -> None:
    """Adds a model of your own, for `--user_module`; docs/own-models.md has the contract.

    `input_fn(data)` returns a dataset of single examples. `metrics` says of each evaluation metric
    whether "min" or "max" is best, and its first chooses the best checkpoint.
    """
    if name in _built_in() or not re.fullmatch(r"[\w-]+", name):
        raise ZooError(f"cannot register {name!r}: choose a new name, of letters, digits, _ and -")
    if not (isinstance(hparams, type) and issubclass(hparams, HParams)):
        raise ZooError(f"the hparams of {name} must be a dataclass that extends zoo.HParams")
    if "__dataclass_fields__" not in vars(hparams):
        raise ZooError(f"put @dataclasses.dataclass(frozen=True) above class {hparams.__name__}")
    for metric, direction in (metrics or {}).items():
        if direction not in ("min", "max"):
            raise ZooError(f'the metric {metric} must be "min" or "max", not {direction!r}')
    _users_own[name] = Model(
        summary="from --user_module",
        model_fn=model_fn,
        hparams=hparams,
        hparams_sets=hparams_sets or {},
        wants=Wants(("tensor",), input_fn=input_fn),
        metrics={**(metrics or {}), "loss": "min"},
    )


def _built_in() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(models.__path__))


def names() -> list[str]:
    return [*_built_in(), *_users_own]


def check_name(name: str) -> None:
    """Answers at once, since it imports no model."""
    if name not in names():
        raise ZooError(
            f"unknown model {name!r}; the nearest is {nearest(name, names())!r} "
            f"(all: {', '.join(names())})"
        )


def get(name: str, user_module: str | None = None) -> Model:
    """`user_module` is where a run says that its model came from."""
    if user_module and name not in names():
        # A run folder is data, so opening one never runs the code that it names.
        raise ZooError(
            f"the model {name} comes from a module of yours; add "
            f"--user_module={shlex.quote(user_module)}"
        )
    check_name(name)
    if name in _users_own:
        return _users_own[name]
    model: Model = importlib.import_module(f"{models.__name__}.{name}").MODEL
    return model

"""The models, by name. Each file in zoo/models is one, and defines `MODEL`."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from input_fns.source import Wants
from zoo import models
from zoo.errors import ZooError, nearest
from zoo.hparams import HParams


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    summary: str
    model_fn: Callable[..., Any]
    hparams: type[HParams]
    hparams_sets: Mapping[str, Mapping[str, Any]]  # each holds what differs from the defaults
    wants: Wants
    # With no --data: a TFDS set, and the sample to take when that cannot be had.
    default_data: str
    offline_data: str

    def hparams_set(self, name: str) -> Mapping[str, Any]:
        sets = {"default": {}, **self.hparams_sets}
        if name not in sets:
            raise ZooError(
                f"unknown hparams set {name!r}; the nearest is {nearest(name, sets)!r} "
                f"(all: {', '.join(sets)})"
            )
        return sets[name]


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(models.__path__))


def check_name(name: str) -> None:
    """Answers at once, since it imports no model."""
    if name not in names():
        raise ZooError(
            f"unknown model {name!r}; the nearest is {nearest(name, names())!r} "
            f"(all: {', '.join(names())})"
        )


def get(name: str) -> Model:
    check_name(name)
    model: Model = importlib.import_module(f"{models.__name__}.{name}").MODEL
    return model

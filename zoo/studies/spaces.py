"""A study's space: the model's own or that of `--space`, as a file, and as Optuna draws from it."""

import json
import typing
from collections.abc import Collection, Mapping
from typing import Any

import optuna
import yaml

from input_fns.sources.source import Layout
from input_fns.typed_json import dump
from zoo import models
from zoo.base.errors import ZooError, nearest
from zoo.hparams import HParams, parsing
from zoo.hparams.space import Range, Space
from zoo.hparams.validation import USUAL_NAMES, typed

_FORMS = "a list of choices, or a range such as {low: 0.001, high: 0.1, log: true}"


def of_model(name: str, layout: Layout, defaults: HParams, fixed: Collection[str]) -> Space:
    """It is widened to hold the defaults, so that the first trial teaches the sampler too."""
    space: dict[str, Any] = {}
    values = dump(defaults)
    for hparam, stated in models.get(name).search_space(layout, defaults).items():
        own = values[hparam]
        if isinstance(stated, Range):
            space[hparam] = Range(min(stated.low, own), max(stated.high, own), stated.log)
        elif len(choices := _distinct([*stated, own])) > 1:
            space[hparam] = choices
    return {hparam: one for hparam, one in space.items() if hparam not in fixed}


def _distinct(choices: list[Any]) -> list[Any]:
    return [one for index, one in enumerate(choices) if one not in choices[:index]]


def read(path: str, names: Collection[str]) -> dict[str, Space]:
    """By model. An entry is for every model that has that hparam, or stands under one's name."""
    content = parsing.read_file(path, "--space")
    sections = {name: content.pop(name) for name in models.names() if name in content}
    hints = {name: _hints(name) for name in names}
    _refuse_unknown(path, content, {hparam for own in hints.values() for hparam in own})
    spaces = {}
    for name in names:
        if not isinstance(section := sections.get(name) or {}, dict):
            raise ZooError(f"{path}: under {name} there must be lines of the form hparam: values")
        _refuse_unknown(path, section, hints[name])
        shared = {hparam: one for hparam, one in content.items() if hparam in hints[name]}
        try:
            spaces[name] = from_json(shared | section, name)
        except ZooError as error:
            raise ZooError(f"{path}: {error}") from None
    return spaces


def _hints(model: str) -> dict[str, Any]:
    return typing.get_type_hints(models.get(model).hparams, include_extras=True)


def _refuse_unknown(path: str, given: Collection[str], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        meant = nearest({"epochs": "default_epochs", **USUAL_NAMES}.get(name, name), known)
        raise ZooError(f"{path}: unknown hparam {name!r}; the nearest is {meant!r}")


def from_json(entries: Mapping[str, Any], model: str) -> Space:
    hints = _hints(model)
    return {name: _dimension(name, given, hints[name]) for name, given in entries.items()}


def _dimension(name: str, given: Any, kind: Any) -> Range | list[Any]:
    if isinstance(given, list) and given:
        return _distinct([dump(typed(name, one, kind)) for one in given])
    if not isinstance(given, dict) or given.keys() - {"log"} != {"low", "high"}:
        raise ZooError(f"{name} must be {_FORMS}; to fix one value, use --hparams")
    low, high = (typed(name, given[end], kind) for end in ("low", "high"))
    if {type(low), type(high)} - {int, float}:
        raise ZooError(f"{name} is no number, so give it a list of choices")
    found = Range(low, high, typed(f"the log of {name}", given.get("log", False), bool))
    if low > high:
        raise ZooError(f"the low of {name} is above its high; swap them")
    if found.log and low <= 0:
        raise ZooError(f"a range with log: true must be above 0; raise the low of {name}")
    return found


def to_yaml(spaces: Mapping[str, Space]) -> str:
    """Text that `--space` reads back."""
    content = dump(spaces if len(spaces) > 1 else next(iter(spaces.values())))
    style: dict[str, Any] = {"default_flow_style": None, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump(content, width=999, **style))


def draw(trial: optuna.Trial, space: Space, prefix: str) -> dict[str, Any]:
    """Optuna knows each hparam by its name after `prefix`."""
    values: dict[str, Any] = {}
    for name, one in space.items():
        if not isinstance(one, Range):
            told = [as_choice(choice) for choice in one]
            values[name] = one[told.index(trial.suggest_categorical(prefix + name, told))]
        elif isinstance(one.low, int) and isinstance(one.high, int):
            values[name] = trial.suggest_int(prefix + name, one.low, one.high, log=one.log)
        else:
            drawn = trial.suggest_float(prefix + name, one.low, one.high, log=one.log)
            values[name] = min(max(float(f"{drawn:.3g}"), one.low), one.high)
    return values


def as_choice(value: Any) -> Any:
    """Optuna stores only single values."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

"""Hparams from `--hparams`: `name=value` pairs with values as in YAML, or a YAML or JSON file."""

import contextlib
import dataclasses
import json
import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

import tensorflow as tf
import yaml

from input_fns.files import read_bytes, suggest_path
from input_fns.typed_json import dump
from zoo.base.errors import ZooError, nearest
from zoo.hparams.validation import from_mapping

_T = TypeVar("_T")

_LARGEST_FILE_BYTES = 1 << 20
_NEXT_PAIR = re.compile(r",(?=\s*(?:[\w.-]+\s*=|$))")
_WORDS = {
    "true": True, "yes": True, "on": True, "false": False, "no": False, "off": False,
}  # fmt: skip
_FLAGS = ("epochs", "train_steps", "seed", "patience", "eval_every")
_NOTHING = ("null", "none", "~", "")
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "a string"}


def parse(arguments: Iterable[str]) -> dict[str, Any]:
    """Untyped values by name; a later one wins. Scalars stay strings until `build` types them."""
    values: dict[str, Any] = {}
    for argument in filter(str.strip, arguments):
        is_file = "=" not in argument or tf.io.gfile.exists(argument)
        values.update(_read_file(argument) if is_file else _read_pairs(argument))
    return values


def _read_pairs(text: str) -> dict[str, Any]:
    values = {}
    for pair in filter(str.strip, _split_pairs(text)):
        name, sign, value = (part.strip() for part in pair.partition("="))
        if not sign or not name:
            raise ZooError(f"--hparams: {pair!r} is not of the form name=value")
        is_yaml = value[:1] in ("[", "{", "'", '"')
        values[name] = _yaml(value, f"--hparams: the value of {name}") if is_yaml else value
    return values


def _split_pairs(text: str) -> list[str]:
    """Splits at each comma that comes before `name=`, outside brackets and quotes."""
    masked = re.sub(r"""(?<=[=\[{,:\s])("[^"]*"|'[^']*')""", lambda m: "_" * len(m[0]), text)
    cuts = [
        comma.start()
        for comma in _NEXT_PAIR.finditer(masked)
        if sum(map(masked[: comma.start()].count, "[{"))
        <= sum(map(masked[: comma.start()].count, "]}"))
    ]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, None], strict=True)]


def _read_file(path: str) -> dict[str, Any]:
    if not tf.io.gfile.exists(path) or tf.io.gfile.isdir(path):
        raise ZooError(f"--hparams: {path} is neither name=value nor a file; {suggest_path(path)}")
    content = read_bytes(path, _LARGEST_FILE_BYTES + 1)
    if len(content) > _LARGEST_FILE_BYTES:
        raise ZooError(f"{path}: is over 1 MB, too large for hparams; check the path")
    try:
        # JSON may be indented with tabs, and YAML may not.
        values = json.loads(content, parse_int=str, parse_float=str)
    except ValueError:
        values = _yaml(content, path) or {}
    if not isinstance(values, dict):
        raise ZooError(f"{path}: must hold lines of the form name: value")
    return values


def _yaml(text: str | bytes, place: str) -> Any:
    try:
        # This loader makes only strings, lists and dicts, so a label such as "no" or "01" survives.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark and isinstance(text, bytes) else ""
        raise ZooError(f"{place}{line}: is not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise ZooError(f"{place}: is not text in UTF-8 or UTF-16; save it as UTF-8") from error


def build(kind: type[_T], values: Mapping[str, Any]) -> _T:
    """An instance of the dataclass, with each value converted to its field's type."""
    annotations = typing.get_type_hints(kind)
    typed = dict(values)
    for name, value in values.items():
        if name in annotations:
            typed[name] = _typed(name, value, annotations[name])
        elif name in _FLAGS:
            advice = f"it is a flag of its own: write --{name}=VALUE"
            raise ZooError(f"unknown hparam {name!r}; {advice}")
    return from_mapping(kind, typed, hint=" (--print_hparams lists them)")


def _typed(name: str, value: Any, annotation: Any) -> Any:
    try:
        return _converted(value, annotation)
    except _Mismatch:
        wanted = _described(annotation)
        choices = [choice for choice in typing.get_args(annotation) if isinstance(choice, str)]
        hint = f"; the nearest is {nearest(str(value), choices)!r}" if choices else ""
        raise ZooError(f"the hparam {name} must be {wanted}, not {value!r}{hint}") from None


class _Mismatch(Exception):
    pass


def _converted(value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    is_nothing = value is None or (isinstance(value, str) and value.lower() in _NOTHING)
    if origin in (typing.Union, types.UnionType):
        for option in sorted(arguments, key=lambda option: option is str):
            with contextlib.suppress(_Mismatch):
                return _converted(value, option)
    elif origin is Literal:
        for choice in arguments:
            if str(choice) == str(value).lower():
                return choice
    elif origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if is_nothing else [value]
        return tuple(_converted(item, arguments[0]) for item in items)
    elif origin is dict and isinstance(value, dict):
        return {str(key): _converted(item, arguments[1]) for key, item in value.items()}
    elif dataclasses.is_dataclass(annotation) and isinstance(value, dict):
        return build(typing.cast(type, annotation), value)
    elif annotation is type(None) and is_nothing:
        return None
    elif annotation in _KINDS and isinstance(value, str | int | float):
        return _scalar(str(value), annotation)
    raise _Mismatch


def _scalar(text: str, kind: type) -> Any:
    try:
        if kind is bool:
            return _WORDS[text.lower()]
        if kind is int and float(text).is_integer():
            return int(float(text))
        return kind(text)
    except (KeyError, ValueError):
        raise _Mismatch from None


def _described(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_described(option) for option in arguments)
    if origin is Literal:
        return " or ".join(str(choice) for choice in arguments)
    if origin is tuple:
        return f"a list such as [a,b], each {_described(arguments[0])}"
    if origin is dict or dataclasses.is_dataclass(annotation):
        return "a mapping such as {name: value}"
    return _KINDS.get(annotation, "null")


def to_yaml(hparams: Any) -> str:
    """Text that `--hparams=FILE` reads back."""
    return yaml.safe_dump(dump(hparams), default_flow_style=None, allow_unicode=True, width=999)

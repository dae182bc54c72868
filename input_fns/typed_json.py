"""Dataclasses as JSON, and back."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Mapping
from typing import Any

_fields_of = functools.cache(typing.get_type_hints)


def dump(value: Any) -> Any:
    def fields(one: Any) -> dict[str, Any]:
        return {field.name: getattr(one, field.name) for field in dataclasses.fields(one)}

    return json.loads(json.dumps(value, default=fields))


def load(kind: Any, value: Any) -> Any:
    """A key that `kind` has no field for is left out."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin in (typing.Union, types.UnionType):  # with None
        return load(arguments[0], value)
    if origin is tuple:
        return tuple(load(arguments[0], item) for item in value)
    if origin is Mapping:
        return {key: load(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{n: load_field(kind, n, value[n]) for n in _fields_of(kind) if n in value})
    return value


def load_field(owner: type, name: str, value: Any) -> Any:
    return load(_fields_of(owner)[name], value)

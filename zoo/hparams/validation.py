"""The ranges of hparams, and how pydantic brings each value to its field's type."""

import contextlib
import dataclasses
import functools
import inspect
import math
import types
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from annotated_types import Ge, Gt, Le, Lt, Predicate

from zoo.base.errors import ZooError, nearest

if TYPE_CHECKING:
    from pydantic import TypeAdapter

# What other tools call our hparams. They are not accepted, only answered with our name.
USUAL_NAMES = {"lr": "learning_rate", "wd": "weight_decay", "max_grad_norm": "clip_threshold"}

_AT_MOST_A_BILLION, _BELOW_ONE = Le(10**9), Lt(1)

Size = Annotated[int, Gt(0), _AT_MOST_A_BILLION]
Quantity = Annotated[float, Gt(0), _AT_MOST_A_BILLION]
Positive = Annotated[float, Gt(0), Predicate(math.isfinite)]
NotNegative = Annotated[float, Ge(0), Predicate(math.isfinite)]
BelowOne = Annotated[float, Ge(0), _BELOW_ONE]
UpToOne = Annotated[float, Ge(0), Le(1)]
Count = Annotated[int, Ge(0)]
Steps = Annotated[int, Ge(1)]

_NOTHING = ("null", "none", "~", "")
# By the start of pydantic's name for the fault.
_WANTED = {
    "greater_than_equal": "{ge:,.10g} or more", "greater_than": "above {gt:,.10g}",
    "less_than_equal": "at most {le:,.10g}", "less_than": "below {lt:,.10g}",
    "int": "a whole number", "float": "a number", "finite": "finite", "predicate": "finite",
    "bool": "true or false", "string": "a string", "literal": "{expected}", "none": "null",
    "dict": "a mapping such as {{name: value}}",
}  # fmt: skip

_T = TypeVar("_T")


def from_mapping(kind: type[_T], given: Any, hint: str = "") -> _T:
    """An instance of the dataclass. `hint` ends the error about an unknown name."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping):
        raise ZooError(f"expected a mapping or a {kind.__name__}, not {given!r}")
    fields = inspect.signature(kind).parameters
    for name in given:
        if name not in fields:
            meant = nearest(USUAL_NAMES.get(name, str(name)), fields)
            raise ZooError(f"unknown hparam {name!r}; the nearest is {meant!r}{hint}")
    for name, field in fields.items():
        if field.default is field.empty and name not in given:
            raise ZooError(f"{dict(given)} needs a {name!r}")
    annotations = typing.get_type_hints(kind)
    return kind(**{name: typed(name, given[name], annotations.get(name, Any)) for name in given})


def check_fields(hparams: Any, kind: type) -> None:
    """Checks the fields that `kind` declares. A list or a single value becomes a tuple."""
    for field in dataclasses.fields(kind):
        _check_field(hparams, field.name, field.type)


def check_ranges(hparams: Any) -> None:
    """Checks each size and fraction that its class or a base declares, and no other field."""
    for kind in reversed(type(hparams).__mro__):
        for name, annotation in inspect.get_annotations(kind).items():
            if _has_range(annotation) and getattr(hparams, name) is not None:
                _check_field(hparams, name, annotation)


def _has_range(annotation: Any) -> bool:
    parts = typing.get_args(annotation)
    return any(one in (_AT_MOST_A_BILLION, _BELOW_ONE) or _has_range(one) for one in parts)


def _check_field(hparams: Any, name: str, annotation: Any) -> None:
    object.__setattr__(hparams, name, typed(name, getattr(hparams, name), annotation))


def typed(name: str, value: Any, annotation: Any) -> Any:
    """The value, or what its text stands for, as that type."""
    import pydantic

    try:
        return _adapter(annotation).validate_python(value)
    except pydantic.ValidationError as error:
        faults = error.errors()
    wanted = ", or ".join(dict.fromkeys(_wanted(name, fault) for fault in faults))
    origin, hint = typing.get_origin(annotation), ""
    if origin is tuple:
        wanted = f"a list such as [a,b], each {wanted}"
        value = list(value) if isinstance(value, tuple) else value
    elif origin is Literal:
        hint = f"; the nearest is {nearest(str(value), map(str, typing.get_args(annotation)))!r}"
    raise ZooError(f"{name} must be {wanted}, not {value!r}{hint}")


def _wanted(name: str, fault: Any) -> str:
    context = fault.get("ctx", {})
    if isinstance(context.get("error"), ZooError):  # of a pattern, or of a group's own field
        raise ZooError(f"{name}: {context['error']}")
    found = (words for start, words in _WANTED.items() if fault["type"].startswith(start))
    words = next(found, None)
    return words.format(**context) if words else fault["msg"].removeprefix("Input should be ")


@functools.cache
def _adapter(annotation: Any) -> "TypeAdapter[Any]":
    import pydantic

    config = pydantic.ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(_lenient(annotation), config=config)


def _lenient(kind: Any) -> Any:
    """The type, with the spellings that pydantic lacks: `64` for `[64]`, `1e3`, `null`, `Adam`."""
    from pydantic import BeforeValidator, Field, PlainValidator

    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return Annotated[(_lenient(parts[0]), *parts[1:])]
    if origin in (typing.Union, types.UnionType):
        options = tuple(map(_lenient, sorted(parts, key=lambda part: part is str)))
        options = (None, *options) if type(None) in parts else options  # None is not "none"
        return Annotated[typing.Union[options], Field(union_mode="left_to_right")]  # noqa: UP007
    if origin is tuple:
        return Annotated[origin[_lenient(parts[0]), ...], BeforeValidator(_listed)]
    if origin is Literal:
        choices = {str(choice): choice for choice in parts}
        return Annotated[kind, BeforeValidator(lambda x: choices.get(str(x).lower(), x))]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return Annotated[Any, PlainValidator(lambda x: from_mapping(kind, x))]
    spelling = {int: _number, type(None): _null}.get(kind)
    return Annotated[kind, BeforeValidator(spelling)] if spelling else kind


def _null(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in _NOTHING else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if _null(value) is None else [value]


def _number(value: Any) -> Any:
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and float(value).is_integer():
            return int(float(value))
    return value

"""Builds hparams from a mapping, and checks each value against its field's annotation."""

import dataclasses
import inspect
import math
import numbers
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from zoo.base.errors import ZooError, nearest

# What other tools call our hparams. They are not accepted, only answered with our name.
USUAL_NAMES = {"lr": "learning_rate", "wd": "weight_decay", "max_grad_norm": "clip_threshold"}

_T = TypeVar("_T")


def _range(wanted: str, holds: Callable[[Any], bool]) -> Callable[[str, Any], None]:
    def check(name: str, value: Any) -> None:
        is_numpy_scalar = hasattr(value, "item") and getattr(value, "shape", None) == ()
        number: Any = value.item() if is_numpy_scalar else value
        is_number = isinstance(number, numbers.Real)
        if not (is_number and abs(number) < math.inf and holds(number)):
            raise ZooError(f"{name} must be {wanted}, not {value!r}")

    return check


check_size = _range("above 0 and at most 1e9", lambda x: 0 < x <= 1e9)
check_not_negative = _range("a number that is 0 or more", lambda x: x >= 0)
check_fraction = _range("a number that is 0 or more and below 1", lambda x: 0 <= x < 1)

Size = Annotated[int, check_size]
Quantity = Annotated[float, check_size]
Positive = Annotated[float, _range("a number above 0", lambda x: x > 0)]
NotNegative = Annotated[float, check_not_negative]
BelowOne = Annotated[float, check_fraction]
UpToOne = Annotated[float, _range("a number from 0 to 1", lambda x: 0 <= x <= 1)]
Count = Annotated[int, _range("a whole number that is 0 or more", lambda x: 0 <= x == int(x))]
Steps = Annotated[int, _range("a whole number that is 1 or more", lambda x: 1 <= x == int(x))]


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
    return kind(**given)


def check_fields(hparams: Any, kind: type) -> None:
    """Checks the fields that `kind` declares. A list or a single value becomes a tuple."""
    for field in dataclasses.fields(kind):
        value = _checked(field.name, getattr(hparams, field.name), field.type)
        object.__setattr__(hparams, field.name, value)


def check_ranges(hparams: Any) -> None:
    """Checks each size and fraction that its class or a base declares, and no other field."""
    for kind in reversed(type(hparams).__mro__):
        for name, annotation in inspect.get_annotations(kind).items():
            if _has_range(annotation) and getattr(hparams, name) is not None:
                _checked(name, getattr(hparams, name), annotation)


def _has_range(annotation: Any) -> bool:
    parts = typing.get_args(annotation)
    return any(one is check_size or one is check_fraction or _has_range(one) for one in parts)


def _checked(name: str, value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if type(None) in arguments:
        return None if value is None else _checked(name, value, arguments[0])
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(_checked(name, item, arguments[0]) for item in items)
    if origin is Annotated:
        for check in arguments[1:]:
            check(name, value)
    elif origin is Literal and value not in arguments:
        raise ZooError(f"{name} must be one of {', '.join(arguments)}, not {value!r}")
    elif annotation is bool and value not in (True, False):
        raise ZooError(f"{name} must be true or false, not {value!r}")
    elif dataclasses.is_dataclass(annotation):
        return from_mapping(typing.cast(type, annotation), value)
    return value

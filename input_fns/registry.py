"""Finds a feature, a target or a head by the name that a run folder stores."""

import abc
import importlib
import importlib.util
from typing import Any, ClassVar

from input_fns.errors import DataError


class _Registering(abc.ABCMeta):
    """Takes the keyword `name`, which Python 3.10 cannot pass on to `__init_subclass__`."""

    def __new__(cls, *parts: Any, name: str | None = None) -> "_Registering":
        member: Any = super().__new__(cls, *parts)
        if name:
            member.name, member.members[name] = name, member
        return member


class Registered(metaclass=_Registering):
    """A direct subclass starts a family, which `class Member(Family, name="x")` then joins.

    A built-in member is in the family's package, in the file of its name, and loads on first use.
    """

    name: ClassVar[str]
    members: ClassVar[dict[str, Any]]
    _family: ClassVar[type]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if Registered in cls.__bases__:
            cls.members, cls._family = {}, cls

    @classmethod
    def find(cls, name: str) -> Any:
        built_in = f"{cls._family.__module__.rpartition('.')[0]}.{name}"
        if name not in cls.members and name.isidentifier() and importlib.util.find_spec(built_in):
            importlib.import_module(built_in)
        return cls.members.get(name)

    @classmethod
    def named(cls, name: str) -> Any:
        if cls.find(name) is None:
            raise DataError(
                f"the {cls._family.__name__.lower()} {name!r} comes from a module of yours; import "
                "it, or name it with --user_module"
            )
        return cls.members[name]

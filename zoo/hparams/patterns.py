"""Patterns that choose variables by name."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from zoo.base.errors import ZooError, nearest


def _compile(pattern: str) -> re.Pattern[str]:
    """A regular expression for whole parts of a name, so that `conv1` leaves `conv10` alone."""
    return re.compile(f"(?:^|/)(?:{pattern.strip('/')})(?:/|$)")


def _check(name: str, pattern: Any) -> None:
    if not isinstance(pattern, str) or not pattern.strip("/"):
        raise ZooError(f"{name} must be the name of a scope or a variable, not {pattern!r}")
    try:
        re.compile(pattern)
        _compile(pattern)
    except re.error as error:
        raise ZooError(f"{name}: {pattern!r} is not a regular expression ({error.msg})") from None


Pattern = Annotated[str, _check]


def matches(patterns: Iterable[str], name: str) -> bool:
    return any(_compile(pattern).search(name) for pattern in patterns)


def require_match(hparam: str, patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(matches([pattern], name) for name in names):
            raise ZooError(
                f"{hparam}: {pattern!r} matches no trainable variable; the nearest is "
                f"{nearest(pattern, names)!r} (a pattern is a regular expression for whole parts "
                "of a name, such as 'logits' or 'conv.*')"
            )

"""Patterns that choose variables by name."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from annotated_types import Predicate

from zoo.base.errors import ZooError, nearest


def _compile(pattern: str) -> re.Pattern[str]:
    """A regular expression for whole parts of a name, so that `conv1` leaves `conv10` alone."""
    return re.compile(f"(?:^|/)(?:{pattern.strip('/')})(?:/|$)")


def _is_pattern(pattern: str) -> bool:
    if not pattern.strip("/"):
        raise ZooError(f"{pattern!r} is not the name of a scope or a variable")
    try:
        return bool(re.compile(pattern) and _compile(pattern))
    except re.error as error:
        raise ZooError(f"{pattern!r} is not a regular expression ({error.msg})") from None


Pattern = Annotated[str, Predicate(_is_pattern)]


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

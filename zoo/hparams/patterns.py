"""Patterns that choose variables by name."""

import re
from collections.abc import Iterable, Sequence

from zoo.base.errors import ZooError, nearest


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A regular expression for whole parts of a name, so that `conv1` leaves `conv10` alone."""
    return re.compile(f"(?:^|/)(?:{pattern.strip('/')})(?:/|$)")


def matches(patterns: Iterable[str], name: str) -> bool:
    return any(compile_pattern(pattern).search(name) for pattern in patterns)


def require_match(hparam: str, patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(matches([pattern], name) for name in names):
            raise ZooError(
                f"{hparam}: {pattern!r} matches no trainable variable; the nearest is "
                f"{nearest(pattern, names)!r} (a pattern is a regular expression for whole parts "
                "of a name, such as 'logits' or 'conv.*')"
            )

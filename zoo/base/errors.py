"""The error that a user can act on. It must import even when a user's module hides `input_fns`."""

import difflib
from collections.abc import Iterable


class ZooError(ValueError):
    """A mistake in what the user asked for. Commands print its one line and exit non-zero."""


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that is most like `name`, however unlike; `known` must not be empty."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    return by_lower_case[difflib.get_close_matches(name.lower(), by_lower_case, 1, 0.0)[0]]

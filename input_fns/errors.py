"""The error for data that cannot be used as it is, and help with wording it."""

import difflib
import errno
import os
import re
from collections.abc import Iterable

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_LONGEST_CAUSE = 300
# In TensorFlow's messages: the lines round the cause, and the names in its own line.
_TRACE = re.compile(
    r"\s+(?!\s|\(\d+\) \w+: )|Graph execution error|Detected at node|Node: '|\d+ root error"
    r"|<stack traces unavailable>|in user code:"
)
_NAMES = re.compile(r"^\s*\(\d+\) \w+: |\{\{.*?\}\} ?")


class DataError(ValueError):
    """One line: the file, the line in it, the cause, and what to do."""


class DownloadError(DataError):
    """A data set is not on disk, and cannot be had now."""


class NoInputsError(DataError):
    """A table has no column that the model can learn from."""


class NothingHeldOutError(DataError):
    """The training data has too few different inputs to spare any."""


def closest(name: str, known: Iterable[str], likeness: float) -> str | None:
    """The known name that is most like `name` whatever its case, if any is alike enough."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, 1, likeness)
    return by_lower_case[close[0]] if close else None


def lack_of_room(message: str) -> str | None:
    """The system's words for a full disk, if it has them. TensorFlow's errors carry no number."""
    return next((words for words in map(os.strerror, NO_ROOM) if words in message), None)


def cause_of(error: BaseException) -> str:
    """An error's own words, without the stack traces and names of nodes that TensorFlow adds."""
    while hasattr(error.__context__, "node_def"):  # a session wraps the error of the op
        error = error.__context__ or error
    lines = str(getattr(error, "message", error)).strip().splitlines()
    own = (_NAMES.sub("", line) for line in lines if not _TRACE.match(line))
    line = next(filter(str.strip, own), type(error).__name__)
    # What follows a brace or an unprintable character is a dump of a message, or of a user's data.
    line = re.split(r" \[Op:| \w+ \{$|[\0-\x08\x0e-\x1f\ufffd]", line[:_LONGEST_CAUSE])[0]
    return line.strip().rstrip(".:")

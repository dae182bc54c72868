"""Tells whether a vocabulary, or another file that fitting wrote, is still as it was written."""

import contextlib
import dataclasses
import os
from collections.abc import Collection

import tensorflow as tf

from input_fns.checksums import of_bytes
from input_fns.files import read_bytes

# Large first values of weights. Once a run has a checkpoint, nothing reads them again.
_FIRST_WEIGHTS = (".tensor", ".data-00000-of-00001")


@dataclasses.dataclass(frozen=True)
class Expected:
    """Of one file. Runs before format 4 have no checksums, so only their files' form is known."""

    checksum: str | None = None
    lines: Collection[int] = ()  # the counts that it may have, if they are known
    record_bytes: int | None = None  # if it is not text

    def is_met_by(self, path: str) -> bool:
        with contextlib.suppress(tf.errors.NotFoundError, UnicodeDecodeError):
            content = read_bytes(path)
            if self.checksum:
                return of_bytes(content) == self.checksum
            if self.record_bytes:
                return bool(content) and len(content) % self.record_bytes == 0
            *lines, rest = content.decode().split("\n")
            has_count = len(lines) in self.lines if self.lines else bool(lines)
            return has_count and not rest and len(set(lines)) == len(lines)
        return False


def names_in(directory: str) -> list[str]:
    names = tf.io.gfile.listdir(directory) if tf.io.gfile.isdir(directory) else []
    paths = {name: os.path.join(directory, name) for name in names if not name.startswith(".")}
    return sorted(name for name, path in paths.items() if not tf.io.gfile.isdir(path))


def checksums(directory: str) -> dict[str, str]:
    names = (name for name in names_in(directory) if not name.endswith(_FIRST_WEIGHTS))
    return {name: of_bytes(read_bytes(os.path.join(directory, name))) for name in names}

"""The file that makes a folder an entry of the cache, and says what must be in it."""

import dataclasses
import json
import math
import os
from pathlib import Path
from typing import Any

from input_fns import checksums

NAME = "manifest.json"
_BLOCK_BYTES = 4096  # what a disk gives the smallest file


@dataclasses.dataclass(frozen=True)
class Manifest:
    facts: Any  # what the builder returned
    warnings: list[str]
    sizes: dict[str, int]
    checksums: dict[str, str] | None = None  # older releases kept none

    @property
    def disk_bytes(self) -> int:
        blocks = sum(math.ceil(size / _BLOCK_BYTES) for size in self.sizes.values())
        return (blocks + 2) * _BLOCK_BYTES  # with the folder and this file


def write(directory: str, facts: Any, warnings: list[str]) -> Manifest:
    sums = checksums.of_folder(directory)
    sizes = {name: os.path.getsize(os.path.join(directory, name)) for name in sums}
    manifest = Manifest(json.loads(json.dumps(facts)), warnings, sizes, sums)
    Path(directory, NAME).write_text(checksums.sealed(vars(manifest)), "utf-8")
    return manifest


def read(directory: str) -> Manifest | None:
    try:
        manifest = Manifest(**checksums.unsealed(Path(directory, NAME).read_bytes()))
        return manifest if all(type(size) is int for size in manifest.sizes.values()) else None
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def verified(directory: str) -> Manifest | None:
    """None unless every file is as it was written."""
    if (manifest := read(directory)) is None:
        return None
    try:
        found = checksums.of_folder(directory)
    except OSError:
        return None
    found.pop(NAME, None)
    return manifest if found == manifest.checksums else None

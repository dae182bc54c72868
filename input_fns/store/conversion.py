"""Caches what is made from one file, such as an archive's members or a workbook's sheets."""

from collections.abc import Callable
from typing import Any

from input_fns import changes, files
from input_fns.store import cache


def converted(path: str, name: str, key: Any, build: Callable[[str], Any]) -> tuple[str, Any]:
    """As `cache.entry`, with the file's content in the key. Messages call the file `name`."""
    watch = changes.FileWatch()
    with watch.unchanged():
        digest = files.digest([path])
    guarded = watch.guarding(build, name, lambda: files.digest([path]) == digest)
    return cache.entry([key, digest], guarded)

"""Holds the cache to its size limit. It removes nothing that is in use, or that is not ours."""

import contextlib
import os
import re
import stat
import time
from pathlib import Path

from input_fns import scratch
from input_fns.errors import DataError
from input_fns.store import manifest

ENTRY_PREFIX = "zoo-entry-"

_DEFAULT_GB = 20
_ENTRY = re.compile(ENTRY_PREFIX + "[0-9a-f]{32}")
# Older releases used names that anyone might, so there the content must be ours too.
_OLDER_ENTRY = re.compile("[0-9a-f]{32}")
_OLDER_DRAFT = re.compile("unfinished-[a-z0-9_]{8}")
_IN_OLDER_DRAFTS = ("stream", "stream-[0-9]*", "0.hash", "training/0.hash")
_OLDER_DRAFT_SECONDS = 24 * 3600  # those had no lock to show that their builder lives


def limit_bytes() -> float:
    text = os.environ.get("ZOO_CACHE_GB") or str(_DEFAULT_GB)
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise DataError(f"ZOO_CACHE_GB is {text[:40]!r}; set it to a number of gigabytes, such as 50")


class Claims:
    """Keeps entries from every process's `trim`, by naming them in a scratch folder beside them."""

    def __init__(self) -> None:
        self.entries: set[str] = set()
        self._folders: dict[str, str] = {}  # by the cache's root
        self._stack = contextlib.ExitStack()

    def add(self, entry: str) -> None:
        """The entry need not exist yet."""
        root, name = os.path.split(entry)
        self.entries.add(entry)
        with contextlib.suppress(OSError):  # a cache that cannot be written can still be read
            if root not in self._folders or not scratch.is_intact(self._folders[root]):
                os.makedirs(root, exist_ok=True)
                self._folders[root] = self._stack.enter_context(scratch.folder(root))
            Path(self._folders[root], name).touch()
            with scratch.locked(entry, wait=True):  # for a `trim` that has already chosen it
                os.utime(entry)

    def release(self) -> None:
        self._stack.close()
        for root in self._folders:
            with contextlib.suppress(DataError):  # a bad limit has been reported already
                trim(root)


def trim(root: str) -> None:
    """Removes litter, and then the entries that were used longest ago until the rest fit."""
    scratch.sweep(root)
    entries = []
    with contextlib.suppress(OSError):
        for name in os.listdir(root):
            with contextlib.suppress(OSError):
                path = os.path.join(root, name)
                if (size := _size_if_ours(path)) is not None:
                    entries.append((os.path.getmtime(path), path, size))
    excess = sum(size for *_, size in entries) - limit_bytes()
    for _, path, size in sorted(entries):
        if excess > 0 or not size:
            with contextlib.suppress(OSError), scratch.locked(path) as is_ours:
                if is_ours is not False and not _is_claimed(path):
                    scratch.discard(path)
                    excess -= size


def _is_claimed(entry: str) -> bool:
    root, name = os.path.split(entry)
    return any(os.path.exists(os.path.join(one, name)) for one in scratch.folders_in(root))


def _size_if_ours(path: str) -> int | None:
    """0 for what nothing can use."""
    name, status = os.path.basename(path), os.lstat(path)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        return None
    if _ENTRY.fullmatch(name) or _OLDER_ENTRY.fullmatch(name):
        if found := manifest.read(path):
            return found.disk_bytes
        return 0 if _ENTRY.fullmatch(name) else None
    is_stale = time.time() - status.st_mtime > _OLDER_DRAFT_SECONDS
    if _OLDER_DRAFT.fullmatch(name) and is_stale and stat.S_IMODE(status.st_mode) == 0o700:
        return 0 if any(any(Path(path).glob(one)) for one in _IN_OLDER_DRAFTS) else None
    return None

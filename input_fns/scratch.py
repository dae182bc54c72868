"""Temporary folders that do not outlast a kill: the next process clears them away.

Each holds a file that its owner keeps locked, and a lock dies with its process.
"""

import contextlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator

import filelock

_PREFIX = ".zoo-scratch-"
_LOCK = ".lock"


@contextlib.contextmanager
def folder(parent: str | None = None) -> Iterator[str]:
    """A private folder in `parent`, or else in the system's temporary one."""
    sweep(parent)
    while True:
        path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, path, ignore_errors=True)
            try:
                is_ours = stack.enter_context(_owning(path))
            except FileNotFoundError:
                continue
            # Until it is locked, another process's sweep may take it.
            if is_ours is not False and is_intact(path):
                yield path
                return


def holds(path: str) -> bool:
    return f"{os.sep}{_PREFIX}" in path


def is_intact(path: str) -> bool:
    """False once it has been deleted, even if a write has made the folder again."""
    return os.path.exists(os.path.join(path, _LOCK))


def folders_in(parent: str) -> list[str]:
    try:
        with os.scandir(parent) as found:
            return [one.path for one in found if one.name.startswith(_PREFIX)]
    except OSError:
        return []


def sweep(parent: str | None = None) -> None:
    """Removes those of this user's folders whose owners have died."""
    for path in folders_in(parent or tempfile.gettempdir()):
        with contextlib.suppress(OSError):
            if os.path.islink(path) or os.lstat(path).st_uid != os.getuid():
                continue
            with _owning(path) as is_abandoned:
                if not is_abandoned:
                    continue
                shutil.rmtree(path, ignore_errors=True)
            os.rmdir(path)  # NFS keeps a folder for as long as a file in it is open


def discard(path: str) -> None:
    """Removes a folder at one stroke. If a kill cuts that short, a sweep finishes it."""
    doomed = os.path.join(os.path.dirname(path), _PREFIX + uuid.uuid4().hex)
    os.rename(path, doomed)
    shutil.rmtree(doomed, ignore_errors=True)


@contextlib.contextmanager
def locked(path: str, flags: int = os.O_RDONLY, *, wait: bool = False) -> Iterator[bool | None]:
    """Tries to lock a file or a folder. None where the file system has no locks."""
    descriptor = os.open(path, flags, 0o600)
    try:
        is_ours = None
        with contextlib.suppress(OSError):
            is_ours = filelock.lock_descriptor(descriptor, blocking=wait)
        yield is_ours
    finally:
        os.close(descriptor)


def _owning(path: str) -> contextlib.AbstractContextManager[bool | None]:
    """Over NFS, other machines see a lock only if it is on a file that is open for writing."""
    return locked(os.path.join(path, _LOCK), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)

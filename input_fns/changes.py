"""Notices a file that changes while it is being read, even if the change is undone."""

import contextlib
import contextvars
import os
from collections.abc import Callable, Iterator
from typing import Any

from input_fns import scratch
from input_fns.errors import DataError

_watch: contextvars.ContextVar["FileWatch | None"] = contextvars.ContextVar("watch", default=None)


class FileWatch:
    """Remembers the state in which each file was first opened."""

    def __init__(self) -> None:
        self._stamps: dict[str, int | None] = {}
        self._changed: str | None = None

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """Adds the files that the block opens. A change outranks any error that it led to."""
        token = _watch.set(self)
        try:
            yield
        except Exception:
            self.check()
            raise
        finally:
            _watch.reset(token)
        self.check()

    def guarding(
        self, build: Callable[[str], Any], name: str, has_same_content: Callable[[], bool]
    ) -> Callable[[str], Any]:
        """For `cache.entry`: only the data that gave a key may be stored under it."""

        def guarded(directory: str) -> Any:
            with self.unchanged():
                facts = build(directory)
                if not has_same_content():  # some disks keep times too coarsely
                    raise _change_in(name)
            return facts

        return guarded

    def add(self, path: str) -> None:
        stamp = _stamp(path)
        if self._stamps.setdefault(path, stamp) != stamp:
            self._changed = path

    def check(self) -> None:
        for path in list(self._stamps):
            self.add(path)
        if self._changed is not None:
            raise _change_in(self._changed)


def note(path: str) -> None:
    """Call this before opening a file. Our own temporary copies may come and go."""
    if (watch := _watch.get()) and not scratch.holds(path):
        watch.add(path)


def _change_in(name: str) -> DataError:
    return DataError(
        f"{name}: changed while it was being read; try again once nothing is writing to it"
    )


def _stamp(path: str) -> int | None:
    """A program can put a file's mtime back, but not its ctime. None if it cannot be found."""
    if "://" in path:
        import tensorflow as tf

        with contextlib.suppress(tf.errors.OpError):
            remote = tf.io.gfile.stat(path)
            return hash((remote.length, remote.mtime_nsec))
        return None
    try:
        local = os.stat(path)
    except (OSError, ValueError):
        return None
    return hash((local.st_ino, local.st_size, local.st_mtime_ns, local.st_ctime_ns))

"""Writing that survives a kill or a full disk, and is not slow on an object store."""

import contextlib
import os
import time
from collections.abc import Iterator

import tensorflow as tf

# An object store uploads the whole file again on each flush.
_REMOTE_FLUSH_SECONDS = 60.0


@contextlib.contextmanager
def replacing(path: str, temporary: str | None = None) -> Iterator[str]:
    """Yields a temporary path, which takes the place of `path` if the block succeeds."""
    # TensorBoard would read any file with "tfevents" in its name.
    temporary = temporary or os.path.join(os.path.dirname(path), f".rewriting-{os.getpid()}.tmp")
    try:
        yield temporary
        tf.io.gfile.rename(temporary, path, overwrite=True)
    finally:
        if tf.io.gfile.exists(temporary):
            tf.io.gfile.remove(temporary)


class FlushTimer:
    def __init__(self, path: str) -> None:
        self._interval = _REMOTE_FLUSH_SECONDS if "://" in path else 0.0
        self._next = 0.0

    def due(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._interval
        return True

"""Writing that survives a kill or a full disk, and is not slow on an object store."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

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


def write_text(path: str, text: str, temporary: str | None = None) -> None:
    """A reader sees the old file or the new one, and never a part."""
    tf.io.gfile.makedirs(os.path.dirname(path))
    with replacing(path, temporary) as temporary, tf.io.gfile.GFile(temporary, "w") as file:
        file.write(text)


class Appender:
    """Opens its file at a write. It has no thread, so a full disk is the caller's exception."""

    def __init__(self, folder: str, open_file: Callable[[], Any]) -> None:
        self._folder, self._open_file = folder, open_file
        self._file: Any = None
        self._next_flush = 0.0

    def write(self, data: str | bytes) -> None:
        if self._file is None:
            tf.io.gfile.makedirs(self._folder)
            self._file = self._open_file()
        self._file.write(data)
        if "://" not in self._folder or time.monotonic() >= self._next_flush:
            self._next_flush = time.monotonic() + _REMOTE_FLUSH_SECONDS
            self._file.flush()

    def flush(self) -> None:
        if self._file is not None:
            self._file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

"""Finding, opening and fingerprinting a user's files, through `tf.io.gfile`."""

import contextlib
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from input_fns import changes
from input_fns.errors import DataError, closest

_CHUNK_BYTES = 1 << 20


@contextlib.contextmanager
def read_errors(name: str) -> Iterator[None]:
    """Turns the errors of `tf.io.gfile` into a `DataError` that names the file."""
    try:
        yield
    except tf.errors.OpError as error:
        raise DataError(f"{name}: cannot be read ({error.message})") from error


def resolve(pattern: str) -> list[str]:
    """The file or folder of that name, else what the glob matches, sorted."""
    pattern = os.path.expanduser(pattern)
    matches = []
    with read_errors(pattern), contextlib.suppress(tf.errors.NotFoundError):
        if tf.io.gfile.exists(pattern):
            return [pattern]
        matches = sorted(tf.io.gfile.glob(pattern)) if re.search(r"[*?\[]", pattern) else []
    if not matches:
        raise DataError(f"{pattern}: no such file or folder; {suggest_path(pattern)}")
    return matches


def fixed_folder(pattern: str) -> str:
    """The folders of a glob that come before its first wildcard."""
    return os.path.dirname(re.split(r"[*?\[]", pattern)[0])


def list_folder(path: str) -> list[str]:
    """The names in it, sorted."""
    try:
        with read_errors(path):
            return [name.rstrip("/") for name in sorted(tf.io.gfile.listdir(path))]
    except UnicodeDecodeError as error:
        name = error.object.decode(errors="backslashreplace")
        raise DataError(f"{path}: the name {name} is not UTF-8; rename it") from error


def is_offline() -> bool:
    return os.environ.get("ZOO_OFFLINE", "").lower() not in ("", "0", "false", "no")


def is_run_folder(path: str) -> bool:
    """Training may write its run inside the folder that it reads, and that is no data."""
    return all(tf.io.gfile.exists(os.path.join(path, name)) for name in ("config.json", "schema"))


def suggest_path(path: str) -> str:
    """Advice for a path that does not exist, naming the nearest one that does."""
    found = _nearest_existing(path.rstrip("/"))
    return f"did you mean {found}?" if found else "check the path"


def _nearest_existing(path: str) -> str | None:
    if not path or tf.io.gfile.exists(path):
        return path
    parent, name = os.path.split(path)
    folder = _nearest_existing(parent) if parent != path else None
    if folder is None:
        return None
    try:
        entries = [entry.rstrip("/") for entry in tf.io.gfile.listdir(folder or ".")]
    except tf.errors.OpError:
        return None
    close = closest(name, entries, 0.5)
    return close and os.path.join(folder, close)


class _GFileIO(io.RawIOBase):
    """A `GFile` with the whole of Python's file interface, as pyarrow, gzip and Pillow expect."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = tf.io.gfile.GFile(path, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with read_errors(self._path):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with read_errors(self._path):
            return int(self._file.tell())

    def close(self) -> None:
        self._file.close()
        super().close()


def open_raw(path: str) -> io.BufferedReader:
    changes.note(path)
    if "://" in path:
        return io.BufferedReader(_GFileIO(path), _CHUNK_BYTES)
    try:
        return open(path, "rb")  # many times faster for a small file
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror})") from error


def read_bytes(path: str, size: int = -1) -> bytes:
    changes.note(path)
    with tf.io.gfile.GFile(path, "rb") as file:
        return bytes(file.read(size))


def size(path: str) -> int:
    with read_errors(path):
        return int(tf.io.gfile.stat(path).length)


def digest(paths: Iterable[str]) -> str:
    """A digest of the files' bytes, in this order. Their names are no part of it."""
    total = hashlib.sha256()
    for path in paths:
        one = hashlib.sha256()
        with open_raw(path) as file:
            while chunk := file.read(_CHUNK_BYTES):
                one.update(chunk)
        total.update(one.digest())
    return total.hexdigest()

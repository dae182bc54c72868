"""The folder in which decoded data is kept, by fingerprint. All of it is safe to delete."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from input_fns.errors import DataError

_VERSION = 4  # raise it when a source or a feature stores something else for the same input
_MANIFEST = "manifest.json"
_UNFINISHED = "unfinished-"
_ABANDONED_AFTER_SECONDS = 24 * 3600

_log = logging.getLogger(__name__)


def root() -> str:
    return _absolute(os.environ.get("ZOO_CACHE_DIR") or default_root())


def default_root() -> str:
    return _absolute(os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "estimator-zoo"))


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def entry(key: Any, build: Callable[[str], Any]) -> tuple[str, Any]:
    """The folder for `key`, and the JSON that `build(folder)` returned when it filled it."""
    name = hashlib.sha256(json.dumps([_VERSION, key], sort_keys=True).encode()).hexdigest()[:32]
    directory = os.path.join(root(), name)
    was_built = _is_whole(directory)
    if not was_built:
        _build(directory, build)
    with open(os.path.join(directory, _MANIFEST), encoding="utf-8") as file:
        manifest = json.load(file)
    # What a reader said, such as that it left rows out, is as true the second time.
    for warning in manifest["warnings"] if was_built else ():
        _log.warning("%s", warning)
    return directory, manifest["facts"]


@contextlib.contextmanager
def _readers_warnings() -> Iterator[list[str]]:
    warnings: list[str] = []

    package = logging.getLogger("input_fns")
    is_heard = package.hasHandlers()

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(record.getMessage())
            if not is_heard and logging.lastResort:
                logging.lastResort.handle(record)

    recorder = Recorder(logging.WARNING)
    package.addHandler(recorder)
    try:
        yield warnings
    finally:
        package.removeHandler(recorder)


def _build(directory: str, build: Callable[[str], Any]) -> None:
    try:
        os.makedirs(root(), exist_ok=True)
        _remove_abandoned()
        unfinished = tempfile.mkdtemp(prefix=_UNFINISHED, dir=root())
    except OSError as error:
        raise DataError(
            f"{root()}: cannot hold the data cache ({error.strerror}); set ZOO_CACHE_DIR to a "
            "folder that you can write to"
        ) from error
    try:
        with _readers_warnings() as warnings:
            facts = build(unfinished)
        manifest = {"facts": facts, "warnings": warnings, "sizes": _sizes(unfinished)}
        with open(os.path.join(unfinished, _MANIFEST), "w", encoding="utf-8") as file:
            json.dump(manifest, file)
        # Another process may have been building the same entry, and may be reading it by now.
        if not _is_whole(directory):
            shutil.rmtree(directory, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.rename(unfinished, directory)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _sizes(directory: str) -> dict[str, int]:
    paths = (os.path.join(folder, n) for folder, _, names in os.walk(directory) for n in names)
    return {os.path.relpath(path, directory): os.path.getsize(path) for path in paths}


def _is_whole(directory: str) -> bool:
    try:
        with open(os.path.join(directory, _MANIFEST), encoding="utf-8") as file:
            return bool(json.load(file)["sizes"].items() <= _sizes(directory).items())
    except (OSError, ValueError):
        return False


def _remove_abandoned() -> None:
    """Clears away what killed processes left."""
    for found in os.scandir(root()):
        with contextlib.suppress(OSError):
            age = time.time() - found.stat().st_mtime
            if found.name.startswith(_UNFINISHED) and age > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(found.path)

"""The folder in which decoded data is kept, by fingerprint. All of it is safe to delete."""

import atexit
import contextlib
import contextvars
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any

from input_fns import scratch
from input_fns.errors import DataError, lack_of_room
from input_fns.store import eviction, manifest

_VERSION = 4  # raise it when a source or a feature stores something else for the same input

_until_exit = eviction.Claims()
atexit.register(_until_exit.release)
_claims = contextvars.ContextVar("claims", default=_until_exit)

_log = logging.getLogger(__name__)


def root() -> str:
    return _absolute(os.environ.get("ZOO_CACHE_DIR") or default_root())


def default_root() -> str:
    return _absolute(os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "estimator-zoo"))


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def entry(key: Any, build: Callable[[str], Any]) -> tuple[str, Any]:
    """The folder for `key`, and the JSON that `build(folder)` returned when it filled it.

    It is kept until the `in_use` block ends, or else the process. Each call checks every byte of
    it, so a file that a power cut left short is made again too.
    """
    name = hashlib.sha256(json.dumps([_VERSION, key], sort_keys=True).encode()).hexdigest()[:32]
    directory = os.path.join(root(), eviction.ENTRY_PREFIX + name)
    _claims.get().add(directory)
    eviction.trim(root())
    is_there = os.access(directory, os.W_OK)  # and not another user's
    if found := manifest.verified(directory):
        # What a reader said, such as that it left rows out, is as true the second time.
        for warning in found.warnings:
            _log.warning("%s", warning)
        return directory, found.facts
    if is_there:
        _log.warning("%s: this part of the data cache is damaged; making it again", directory)
        with contextlib.suppress(OSError):
            scratch.discard(directory)
    facts = _build(directory, build)
    eviction.trim(root())
    return directory, facts


@contextlib.contextmanager
def in_use() -> Iterator[None]:
    """Releases the entries that the block asks for when it ends, and explains the loss of one."""
    claims = eviction.Claims()
    token = _claims.set(claims)
    try:
        yield
    except Exception as error:
        if any(one in str(error) and not manifest.verified(one) for one in claims.entries):
            raise _lost() from error
        raise
    finally:
        _claims.reset(token)
        claims.release()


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


def _build(directory: str, build: Callable[[str], Any]) -> Any:
    with _draft() as draft:
        with _readers_warnings() as warnings:
            facts = build(draft)
        written = manifest.write(draft, facts, warnings)
        if not scratch.is_intact(os.path.dirname(draft)):
            raise _lost()
        try:
            os.rename(draft, directory)
        except OSError as error:
            if not manifest.verified(directory):  # else another process was quicker
                raise _unfit(error.strerror) from error
    return written.facts


@contextlib.contextmanager
def _draft() -> Iterator[str]:
    """An empty folder to build in. It words the faults that are the cache's and not the data's."""
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(root(), exist_ok=True)
            private = stack.enter_context(scratch.folder(root()))
            os.mkdir(draft := os.path.join(private, "draft"), 0o700)
        except OSError as error:
            raise _unfit(error.strerror) from error
        try:
            yield draft
        except Exception as error:
            if not scratch.is_intact(private):
                raise _lost() from error
            if cause := lack_of_room(str(error)):
                raise _unfit(cause) from error
            raise


def _unfit(cause: str | None) -> DataError:
    return DataError(
        f"{root()}: cannot hold the data cache ({cause}); free some space, or set ZOO_CACHE_DIR "
        "to another folder that you can write to"
    )


def _lost() -> DataError:
    return DataError(
        f"{root()}: the data cache was deleted or damaged while in use; run the same command "
        "again, which makes it anew and goes on from any checkpoint"
    )

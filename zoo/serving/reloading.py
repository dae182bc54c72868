"""Takes up the newest version in a folder of exports, while the old one goes on answering."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from input_fns.errors import DataError, cause_of
from input_fns.files import read_bytes
from zoo.base.errors import ZooError
from zoo.serving import rest
from zoo.serving.servable import Servable
from zoo.storage import versions

POLL_SECONDS = 1.0

_log = logging.getLogger(__name__)


class Served:
    """A request reads `servable` once, and keeps it until it is answered."""

    def __init__(self, version: str) -> None:
        self.servable = _warmed_up(version)

    @contextlib.contextmanager
    def following(self, base: str, seen: Any) -> Iterator[None]:
        """`seen` is what `newest_in(base)` gave before the first version was chosen."""
        is_over = threading.Event()
        threading.Thread(target=self._follow, args=(base, seen, is_over), daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def _follow(self, base: str, tried: Any, is_over: threading.Event) -> None:
        """It waits until a folder stops changing, and tries one that failed only if it changes."""
        before = tried
        while not is_over.wait(POLL_SECONDS):
            found = newest_in(base)
            if found and found == before and found != tried:
                tried = found
                self._take_up(found[0])
            before = found

    def _take_up(self, version: str) -> None:
        try:
            versions.check(version)
            self.servable = _warmed_up(version)
            _log.info("Serving version %d.", self.servable.number)
        except (ZooError, DataError, OSError, MemoryError, tf.errors.OpError) as error:
            _log.warning("still serving version %d: %s", self.servable.number, cause_of(error))


def newest_in(base: str) -> tuple[str, list[Any]] | None:
    """A version's folder, and the size and time of each of its files."""
    with contextlib.suppress(tf.errors.OpError, StopIteration):
        whole = (
            one for one in versions.numbered(base).values() if versions.has(one, versions.GRAPH)
        )
        walk = tf.io.gfile.walk(version := next(whole))
        paths = sorted(os.path.join(folder, name) for folder, _, names in walk for name in names)
        stats = map(tf.io.gfile.stat, paths)
        return version, [
            (p, one.length, one.mtime_nsec) for p, one in zip(paths, stats, strict=True)
        ]
    return None


def _warmed_up(version: str) -> Servable:
    """A signature's first call takes far longer than later ones."""
    servable = Servable(version)
    for name in (versions.EXAMPLE_REQUEST, versions.RAW_REQUEST):
        if versions.has(version, name):
            with contextlib.suppress(ZooError):  # a user may have put in another
                request = rest.parse(read_bytes(os.path.join(version, name)))
                signature = rest.signature_name(request)
                servable.call(
                    signature, rest.predict_inputs(request, servable.inputs(signature), {})
                )
    return servable

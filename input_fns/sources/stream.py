"""What the readers share that pass over a stream of chunks, sentences, lines or pictures."""

import dataclasses
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from input_fns.sources.source import Layout, ReaderOptions, Source

Warn = Callable[[str], None]
_Item = TypeVar("_Item")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False)
class StreamSource(Source, Generic[_Item]):
    """A source over chunks, sentences or lines, wherever they come from.

    `_stream(trained, labelled, warn)` starts a pass over them. `trained` is the training data's
    layout, or None for that data itself. `_where` is what messages call the source.
    """

    name: str
    _where: str
    _stream: Callable[[Layout | None, bool, Warn], Iterable[_Item]]
    _fingerprint: Callable[[], str]
    options: ReaderOptions

    @property
    def where(self) -> str:
        return self._where

    def fingerprint(self) -> str:
        return self._fingerprint()


def warn_once(layout: Layout) -> Warn:
    """Logs each message once, unless the survey has given it already."""
    said = set(layout.warnings)

    def warn(message: str) -> None:
        if message not in said:
            said.add(message)
            _log.warning("%s", message)

    return warn


def batched(
    items: Iterable[_Item], count: int, size: Callable[[_Item], int] = lambda _: 0, limit: int = 1
) -> Iterator[list[_Item]]:
    """Lists of `count` items. One ends early where the sum of their sizes reaches `limit`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == count or total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

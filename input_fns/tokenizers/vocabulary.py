"""Vocabularies: counted in bounded memory, kept one entry a line, looked up in the graph."""

import collections
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from input_fns.clients.settings import Step, Vocabulary, step
from input_fns.clients.words import word_id
from input_fns.errors import DataError
from input_fns.files import read_bytes

MOST_ENTRIES = 5_000_000

_LINE = tf.string, tf.lookup.TextFileIndex.WHOLE_LINE
_LINE_NUMBER = tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER

_log = logging.getLogger(__name__)


class Counter:
    """Finds the most frequent strings. When too many differ, the rarest are forgotten."""

    def __init__(self, size: int) -> None:
        if size > MOST_ENTRIES:
            raise DataError(f"vocab_size={size} is past the limit of {MOST_ENTRIES:,}: lower it")
        self._size = size
        self._room = max(4 * size, 200_000)
        self._counts: collections.Counter[bytes] = collections.Counter()
        self.total = 0

    def add(self, strings: tf.Tensor) -> None:
        distinct, _, counts = tf.unique_with_counts(tf.reshape(strings, [-1]))
        self._counts.update(dict(zip(distinct.numpy(), counts.numpy().tolist(), strict=True)))
        self.total += int(tf.size(strings))
        if len(self._counts) > 2 * self._room:
            self._counts = collections.Counter(dict(self._counts.most_common(self._room)))

    def __getitem__(self, entry: bytes) -> int:
        return self._counts[entry]

    def counts(self) -> dict[bytes, int]:
        return dict(self._counts.most_common(self._size))

    def most_common(self, min_count: int, what: str) -> list[bytes]:
        frequent = [entry for entry, count in self._counts.items() if count >= min_count]
        frequent.sort(key=lambda entry: (-self._counts[entry], entry))
        if len(frequent) > self._size:
            _log.info(
                "Keeping the %s most frequent %s; the rest count as unknown (hparam vocab_size).",
                f"{self._size:,}",
                what,
            )
        return frequent[: self._size]

    def known_if_held_out(self, min_count: int, inherited: Iterable[bytes]) -> dict[bytes, int]:
        """The counts of the entries that would be in the vocabulary with one occurrence fewer.

        Their share of the total estimates how much of new data will be known (Good, 1953).
        """
        if len(self._counts) > self._size:
            min_count = max(min_count, min(self.counts().values()))
        kept = set(inherited)
        return {entry: n for entry, n in self._counts.items() if n > min_count or entry in kept}


def read(path: str) -> list[bytes]:
    return read_bytes(path).split(b"\n")[:-1]


def write(path: str, entries: Sequence[bytes]) -> None:
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(b"".join(entry + b"\n" for entry in entries))


def table(path: str, *, unknown: int) -> Any:
    """Maps each line of the file to its number. An export takes the file along as an asset."""
    lines = tf.lookup.TextFileInitializer(path, *_LINE, *_LINE_NUMBER)
    return static_table(lines, unknown)


def lookup_in_client(path: str, *, unknown: int, lowercase: bool = False) -> Step:
    return step(word_id, ids=Vocabulary(path), lowercase=lowercase, unknown=unknown)


def reverse_table(path: str) -> Any:
    """Maps each line's number to the line."""
    lines = tf.lookup.TextFileInitializer(path, *_LINE_NUMBER, *_LINE)
    return static_table(lines, "")


def numbers_table(path: str) -> Any:
    """Maps each line's number to the float32 on it."""
    lines = tf.lookup.TextFileInitializer(path, *_LINE_NUMBER, tf.float32, 0)
    return static_table(lines, 0.0)


def static_table(lines: tf.lookup.TextFileInitializer, default: Any) -> Any:
    """An eager table is anonymous, or the process would keep a path's first content for ever."""
    is_eager = tf.compat.v1.executing_eagerly_outside_functions()
    return tf.lookup.StaticHashTable(lines, default, experimental_is_anonymous=is_eager)

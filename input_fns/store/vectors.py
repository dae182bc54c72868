"""Caches what a frozen network makes of each example, so that training need not run it."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.store import cache, shuffling
from input_fns.store.shards import HASH, VECTORS, Shards, Tensors, write_all

_VALUES, _INDEX = "values.float32", "index.npy"

# Gives float32 of any shape for each example of each part in turn.
Compute = Callable[[], Iterator[np.ndarray]]


def with_vectors(
    parts: Sequence[Shards], key: Any, compute: Compute, seed: int | None
) -> list[Shards]:
    """Each part with the column `VECTORS`, and without pixels. `key` tells networks apart.

    The first part is shuffled, to train on. The vectors are kept by the examples' content, so
    other labels or another split reuse them.
    """
    names = ("training", "validation", "out_of_fold")[: len(parts)]
    content = hashlib.sha256(np.unique(_hashes(parts)).tobytes()).hexdigest()
    source, _ = cache.entry([VECTORS, key, content], lambda to: _write(parts, compute, to))

    def build(directory: str) -> None:
        examples = shuffling.Shuffler(directory, seed)  # its shards are of another size
        examples.fill(_joined(parts[0], source))
        write_all(examples.shards(), os.path.join(directory, names[0]))
        for part, name in zip(parts[1:], names[1:], strict=True):
            write_all(shuffling.in_order(_joined(part, source)), os.path.join(directory, name))

    directory, _ = cache.entry([source, [part.directory for part in parts], seed], build)
    return [Shards.open(os.path.join(directory, name)) for name in names]


def decode(stored: tf.Tensor) -> tf.Tensor:
    """string [B] -> float32 [B, the most values], padded with zeros."""
    longest = tf.maximum(tf.float32.size, tf.reduce_max(tf.strings.length(stored)))
    values = tf.io.decode_raw(stored, tf.float32, fixed_length=longest)
    return tf.ensure_shape(values, [stored.shape[0], None])


def _hashes(parts: Sequence[Shards]) -> np.ndarray:
    return np.concatenate([batch[HASH] for part in parts for batch in part.batches([HASH])])


def _write(parts: Sequence[Shards], compute: Compute, directory: str) -> None:
    with open(os.path.join(directory, _VALUES), "wb") as file:
        sizes = [file.write(one.astype("<f4").tobytes()) for one in compute()]
    index = np.stack([_hashes(parts), np.cumsum(sizes) - sizes, sizes])
    np.save(os.path.join(directory, _INDEX), index[:, np.argsort(index[0], kind="stable")])


def _joined(part: Shards, source: str) -> Iterator[Tensors]:
    hashes, starts, sizes = np.load(os.path.join(source, _INDEX))
    names = [name for name, column in part.columns.items() if len(column.shape) < 3]
    at_once = max(1, shuffling.SHARD_BYTES // 4 // max(1, sizes.max()))
    with open(os.path.join(source, _VALUES), "rb") as file:
        for batch in part.batches(names):
            places = np.searchsorted(hashes, batch[HASH])
            for rows in (slice(at, at + at_once) for at in range(0, len(places), at_once)):
                values = [os.pread(file.fileno(), sizes[n], starts[n]) for n in places[rows]]
                yield {name: batch[name][rows] for name in names} | {VECTORS: tf.constant(values)}

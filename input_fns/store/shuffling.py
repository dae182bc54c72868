"""Deals a stream of examples into shards, in bounded memory."""

import contextlib
import math
import os
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import tensorflow as tf

from input_fns.store.shards import Tensors, concatenate, size_in_bytes, take

SHARD_BYTES = 16 << 20
_MOST_BUCKETS = 200  # each is an open file, and macOS allows a process 256
_RECORD_BUFFER_BYTES = 1 << 16


def in_order(batches: Iterable[Tensors]) -> Iterator[Tensors]:
    """Joins consecutive batches into shards."""
    pending: list[Tensors] = []
    size = 0
    for batch in batches:
        pending.append(batch)
        size += size_in_bytes(batch)
        if size >= SHARD_BYTES:
            yield concatenate(pending)
            pending, size = [], 0
    if pending:
        yield concatenate(pending)


class Shuffler:
    """A first pass over the examples, to disk; `shards` then makes the second.

    With a seed, each shard is a random sample of the whole, so shuffling within shards is a real
    shuffle even of a file that is sorted by label. Without one, the order is kept. The result
    does not depend on how the reader happened to cut its batches.
    """

    def __init__(self, directory: str, seed: int | None) -> None:
        self._stream = os.path.join(directory, "stream")
        self._random = None if seed is None else np.random.default_rng(seed)
        self._dtypes: dict[str, tf.DType] = {}
        self._bytes = 0

    def fill(self, batches: Iterable[Tensors]) -> None:
        with tf.io.TFRecordWriter(self._stream) as writer:
            for batch in batches:
                self._dtypes = {name: values.dtype for name, values in batch.items()}
                self._bytes += size_in_bytes(batch)
                self._append(writer, batch)

    def peek(self, names: Collection[str]) -> Iterator[Tensors]:
        """Some columns of every example, between `fill` and `shards`."""
        return in_order(self._read(self._stream, names))

    def shards(self) -> Iterator[Tensors]:
        if self._random is None:
            return in_order(self._drain(self._stream))
        return self._deal(self._stream, self._bytes, self._random)

    def _deal(self, path: str, size: float, random: np.random.Generator) -> Iterator[Tensors]:
        if size <= SHARD_BYTES:
            if parts := list(self._drain(path)):
                yield concatenate(parts)
            return
        count = min(math.ceil(size / SHARD_BYTES), _MOST_BUCKETS)
        buckets = [f"{path}-{index}" for index in range(count)]
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(tf.io.TFRecordWriter(bucket)) for bucket in buckets]
            for batch in in_order(self._drain(path)):
                chosen = (random.random(len(next(iter(batch.values())))) * count).astype(np.int32)
                for index in np.unique(chosen):
                    self._append(writers[index], take(batch, np.flatnonzero(chosen == index)))
        for bucket in buckets:
            yield from self._deal(bucket, size / count, random)

    def _append(self, writer: tf.io.TFRecordWriter, batch: Tensors) -> None:
        for name in self._dtypes:
            writer.write(tf.io.serialize_tensor(batch[name]).numpy())

    def _read(self, path: str, names: Collection[str]) -> Iterator[Tensors]:
        records = tf.data.TFRecordDataset(path, buffer_size=_RECORD_BUFFER_BYTES)
        for group in records.batch(len(self._dtypes)):
            yield {
                name: tf.io.parse_tensor(group[index], dtype)
                for index, (name, dtype) in enumerate(self._dtypes.items())
                if name in names
            }

    def _drain(self, path: str) -> Iterator[Tensors]:
        yield from self._read(path, self._dtypes)
        tf.io.gfile.remove(path)

"""Decoded examples on disk. A shard fits in memory, and has one file for each column."""

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from input_fns import typed_json
from input_fns.files import read_bytes

Tensors = dict[str, tf.Tensor]

# Stored columns that are no input. Every example has the first two.
STRATUM = "stratum"  # int64: the held-out part takes its share of each
HASH = "hash"  # int64, of the inputs
VECTORS = "frozen_vectors"  # the bytes of the floats that a frozen network gave
SIZE = "size"  # int64: the tokens in each example of running text

_INDEX = "index.json"
_COUNTS = "counts.int64"
_CHECKSUMS = "-checksums.int64"  # after a shard's number: one for each column, in order of name
_BATCH_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class StoredColumn:
    dtype: str
    shape: tuple[int, ...]  # of one example


@dataclasses.dataclass(frozen=True)
class Shards:
    directory: str
    columns: Mapping[str, StoredColumn]
    counts: list[int]  # examples in each shard; none is empty
    graph: "Shards | None" = None  # if the examples are some of a graph's nodes: all of them

    @classmethod
    def open(cls, directory: str) -> "Shards":
        index = json.loads(read_bytes(os.path.join(directory, _INDEX)))
        columns = {name: typed_json.load(StoredColumn, c) for name, c in index["columns"].items()}
        return cls(directory, columns, index["counts"])

    @property
    def examples(self) -> int:
        return sum(self.counts)

    def counts_tensor(self) -> tf.Tensor:
        """`counts`, read when the graph runs so that the graph does not grow with the data."""
        counts = _read_integers(os.path.join(self.directory, _COUNTS), len(self.counts))
        with self._requiring(tf.equal(tf.reduce_sum(counts), self.examples)):
            return tf.ensure_shape(counts, [None])

    def load(self, shard: int | tf.Tensor, names: Sequence[str] | None = None) -> Tensors:
        """One whole shard, eagerly or in a graph. It is checked anew in each epoch."""
        stem = tf.strings.join([os.path.join(self.directory, ""), tf.strings.as_string(shard)])
        contents = {name: tf.io.read_file(stem + f".{name}") for name in names or self.columns}
        written = _read_integers(stem + _CHECKSUMS, len(self.columns))
        expected = tf.gather(written, [sorted(self.columns).index(name) for name in contents])
        is_whole = tf.reduce_all(tf.equal(list(map(_checksum, contents.values())), expected))
        columns = {}
        with self._requiring(is_whole):
            for name, content in contents.items():
                stored = self.columns[name]
                values = tf.io.parse_tensor(content, stored.dtype)
                columns[name] = tf.ensure_shape(values, [None, *stored.shape])
        return columns

    def _requiring(self, is_whole: tf.Tensor) -> contextlib.AbstractContextManager[None]:
        """TensorFlow's own error for a damaged tensor would quote all of it."""
        check = tf.raw_ops.Assert(condition=is_whole, data=[f"{self.directory} is damaged"])
        return tf.control_dependencies([check])

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Tensors]:
        """Every example in order, eagerly, about a megabyte at a time."""
        for shard, count in enumerate(self.counts):
            columns = self.load(shard, names)
            size = max(1, count * _BATCH_BYTES // max(1, size_in_bytes(columns)))
            for start in range(0, count, size):
                yield {name: values[start : start + size] for name, values in columns.items()}


@dataclasses.dataclass(frozen=True, eq=False)
class Subset:
    shards: Shards
    is_chosen: np.ndarray  # bool, for each example

    @property
    def examples(self) -> int:
        return int(self.is_chosen.sum())

    def key(self) -> list[str]:
        """For the cache."""
        return [self.shards.directory, hashlib.sha256(self.is_chosen.tobytes()).hexdigest()]

    def batches(self) -> Iterator[Tensors]:
        start = 0
        for batch in self.shards.batches():
            end = start + len(batch[HASH])
            if len(rows := np.flatnonzero(self.is_chosen[start:end])):
                yield take(batch, rows)
            start = end


class ShardWriter:
    def __init__(self, directory: str) -> None:
        tf.io.gfile.makedirs(directory)
        self._directory = directory
        self._columns: dict[str, StoredColumn] = {}
        self._counts: list[int] = []

    def add(self, columns: Tensors) -> None:
        count = len(next(iter(columns.values())))
        if not count:
            return
        shard, checksums = len(self._counts), {}
        for name, values in columns.items():
            self._columns[name] = StoredColumn(values.dtype.name, tuple(values.shape[1:]))
            self._write(f"{shard}.{name}", content := tf.io.serialize_tensor(values))
            checksums[name] = int(_checksum(content))
        in_order = [checksums[name] for name in sorted(columns)]
        self._write(f"{shard}{_CHECKSUMS}", np.array(in_order, "<i8").tobytes())
        self._counts.append(count)

    def close(self) -> None:
        self._write(_COUNTS, np.array(self._counts, "<i8").tobytes())
        index = {"columns": self._columns, "counts": self._counts}
        self._write(_INDEX, json.dumps(typed_json.dump(index)))

    def _write(self, name: str, content: str | bytes | tf.Tensor) -> None:
        tf.io.write_file(os.path.join(self._directory, name), content)


def write_all(shards: Iterable[Tensors], directory: str) -> None:
    writer = ShardWriter(directory)
    for shard in shards:
        writer.add(shard)
    writer.close()


def _read_integers(path: str | tf.Tensor, count: int) -> tf.Tensor:
    """A file that was cut short is filled up with zeros."""
    return tf.io.decode_raw(tf.io.read_file(path), tf.int64, fixed_length=8 * count)


def _checksum(content: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(content, 2**62)


def size_in_bytes(columns: Tensors) -> int:
    """The memory that the columns take."""
    total = 0
    for values in columns.values():
        if values.dtype == tf.string:
            total += int(tf.reduce_sum(tf.cast(tf.strings.length(values), tf.int64) + 24))
        else:
            total += values.shape.num_elements() * values.dtype.size
    return total


def concatenate(parts: Sequence[Tensors]) -> Tensors:
    return {name: tf.concat([part[name] for part in parts], axis=0) for name in parts[0]}


def take(columns: Tensors, indices: tf.Tensor) -> Tensors:
    return {name: tf.gather(values, indices) for name, values in columns.items()}

"""Decoded examples on disk. A shard fits in memory, and has one file for each column."""

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence

import tensorflow as tf

from input_fns import typed_json
from input_fns.files import read_bytes

Tensors = dict[str, tf.Tensor]

# Stored columns that are no input. Every example has the first two.
STRATUM = "stratum"  # int64: the held-out part takes its share of each
HASH = "hash"  # int64, of the inputs
SIZE = "size"  # int64: the tokens in each example of running text

_INDEX = "index.json"
_COUNTS = "counts.tensor"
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

    @classmethod
    def open(cls, directory: str) -> "Shards":
        index = json.loads(read_bytes(os.path.join(directory, _INDEX)))
        return typed_json.load(cls, {**index, "directory": directory})

    @property
    def examples(self) -> int:
        return sum(self.counts)

    def counts_tensor(self) -> tf.Tensor:
        """`counts`, read when the graph runs so that the graph does not grow with the data."""
        serialized = tf.io.read_file(os.path.join(self.directory, _COUNTS))
        return tf.ensure_shape(tf.io.parse_tensor(serialized, tf.int64), [None])

    def load(self, shard: int | tf.Tensor, names: Sequence[str] | None = None) -> Tensors:
        """One whole shard. It works eagerly and in a graph."""
        stem = tf.strings.join([os.path.join(self.directory, ""), tf.strings.as_string(shard)])
        columns = {}
        for name in names or self.columns:
            stored = self.columns[name]
            values = tf.io.parse_tensor(tf.io.read_file(stem + f".{name}"), stored.dtype)
            columns[name] = tf.ensure_shape(values, [None, *stored.shape])
        return columns

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Tensors]:
        """Every example in order, eagerly, about a megabyte at a time."""
        for shard, count in enumerate(self.counts):
            columns = self.load(shard, names)
            size = max(1, count * _BATCH_BYTES // max(1, size_in_bytes(columns)))
            for start in range(0, count, size):
                yield {name: values[start : start + size] for name, values in columns.items()}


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
        for name, values in columns.items():
            self._columns[name] = StoredColumn(values.dtype.name, tuple(values.shape[1:]))
            self._write(f"{len(self._counts)}.{name}", tf.io.serialize_tensor(values))
        self._counts.append(count)

    def close(self) -> None:
        self._write(_COUNTS, tf.io.serialize_tensor(tf.constant(self._counts, tf.int64)))
        index = {"columns": self._columns, "counts": self._counts}
        self._write(_INDEX, json.dumps(typed_json.dump(index)))

    def _write(self, name: str, content: str | tf.Tensor) -> None:
        tf.io.write_file(os.path.join(self._directory, name), content)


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

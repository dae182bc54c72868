"""TFRecord files of `tf.train.Example`.

Records are parsed by protobuf and not by TensorFlow's ops: running one would start the runtime,
after which a program can no longer set up its devices or its cluster.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from google.protobuf.message import DecodeError

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.stream import batched
from input_fns.sources.tables import decoding, limits
from input_fns.sources.tables.chunk import Chunk, ReadRequest, check_width

_TYPES = {"bytes_list": pa.binary(), "float_list": pa.float32(), "int64_list": pa.int64()}


def read(request: ReadRequest) -> Iterator[Chunk]:
    first, records = 1, _records(request)
    for batch in batched(records, limits.SPARSE_ROWS, lambda r: len(r) + 16, limits.BLOCK_BYTES):
        yield _chunk(request, batch, first)
        first += len(batch)


def _records(request: ReadRequest) -> Iterator[bytes]:
    length = int.from_bytes(request.start[:8], "little")
    if length > limits.LINE_BYTES:
        cause = f"is not a TFRecord, or is longer than the limit of {limits.LINE_SIZE}"
        raise DataError(f"{request.name}, record 1: {cause}")
    is_gzip = compression.method_of(request.path) == "gzip"
    number = 1
    try:
        with compression.plain_path(request.path) as path:
            for record in tf.compat.v1.io.tf_record_iterator(path, "GZIP" if is_gzip else ""):
                if len(record) > limits.LINE_BYTES:
                    cause = f"is longer than the limit of {limits.LINE_SIZE}"
                    raise DataError(f"{request.name}, record {number}: {cause}")
                yield record
                number += 1
    except (tf.errors.OpError, *compression.FAULTS) as error:
        cause = f"is damaged or cut short ({getattr(error, 'message', error)})"
        raise DataError(f"{request.name}, record {number}: {cause}") from error
    if is_gzip:
        # TensorFlow takes a gzip stream that is cut between records for a complete one.
        for _ in decoding.raw_pieces(request, limits.BLOCK_BYTES):
            pass


def _chunk(request: ReadRequest, batch: list[bytes], first: int) -> Chunk:
    kinds: dict[str, str] = {}
    lists: dict[str, list[Any]] = {}
    for row, record in enumerate(batch):
        where = f"{request.name}, record {first + row}"
        try:
            example = tf.train.SequenceExample.FromString(record)  # a superset of Example
        except DecodeError as error:
            raise DataError(f"{where}: is not a tf.train.Example") from error
        if example.feature_lists.feature_list:
            raise DataError(f"{where}: is a SequenceExample; only tf.train.Example is read")
        for name, feature in example.context.feature.items():
            kind = feature.WhichOneof("kind")
            values = getattr(feature, kind).value[:] if kind else None
            if not values:
                continue
            if name not in kinds:
                kinds[name], lists[name] = kind, [None] * len(batch)
                check_width(where, len(kinds))
            elif kinds[name] != kind:
                if "bytes_list" in (kind, kinds[name]):
                    cause = f"{shown(name)} is a {kind} here but a {kinds[name]} in earlier records"
                    raise DataError(f"{where}: {cause}")
                kinds[name] = "float_list"
            lists[name][row] = values
    columns = {name: _column(lists[name], kinds[name]) for name in sorted(lists)}
    places = first + np.arange(len(batch))
    return Chunk(request.name, columns, places, "record", True, request.options.decimal)


def _column(lists: list[Any], kind: str) -> pa.Array:
    array = pa.array(lists, pa.list_(_TYPES[kind]))
    single = pc.max(pc.list_value_length(array)).as_py() == 1
    return pc.list_element(array, 0) if single else array

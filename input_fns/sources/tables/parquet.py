"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.tables import limits
from input_fns.sources.tables.chunk import Chunk, ReadRequest, check_width, typed_chunks

_MAX_BATCH_ROWS = 16_384


def read(request: ReadRequest) -> Iterator[Chunk]:
    return typed_chunks(request.name, _batches(request), request.options.decimal)


def _batches(request: ReadRequest) -> Iterator[pa.RecordBatch]:
    try:
        with compression.open_plain(request.path) as stream:
            # Without a buffer size, Arrow loads a whole row group, which may be the whole file.
            file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            check_width(request.name, file.metadata.num_columns)
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                rows = group.num_rows * limits.BLOCK_BYTES // max(1, group.total_byte_size)
                size = min(max(1, rows), _MAX_BATCH_ROWS)
                yield from file.iter_batches(size, row_groups=[index], use_threads=False)
    except (pa.ArrowException, OSError, EOFError) as error:
        cause = " ".join(str(error).split())
        raise DataError(f"{request.name}: is not a whole Parquet file ({cause})") from error

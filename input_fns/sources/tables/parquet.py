"""Parquet files, with what pandas and Hugging Face say of their columns."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, normalise, shown, type_flag
from input_fns.sources.tables import cells, dialect, header, limits
from input_fns.sources.tables.chunk import Chunk, ReadRequest, check_width, typed_chunks

_MAX_BATCH_ROWS = 16_384
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
_NUMBER = re.compile(r"-?\d+")


def read(request: ReadRequest) -> Iterator[Chunk]:
    is_old = request.edition == 1
    try:
        with compression.plain_path(request.path) as path, compression.open_plain(path) as stream:
            file = pq.ParquetFile(
                stream,
                buffer_size=1 << 16,  # or Arrow loads a row group, which may be the whole file
                pre_buffer=False,
                coerce_int96_timestamp_unit=None if is_old else "us",  # or 9999 wraps round
            )
            check_width(request.name, file.metadata.num_columns)
            columns = None if is_old else _Columns(request, file.schema_arrow.metadata or {})
            for chunk in typed_chunks(request.name, _batches(file), request.options.decimal):
                yield columns.interpreted(chunk) if columns else chunk
    except (pa.ArrowException, *compression.FAULTS) as error:
        cause = " ".join(str(error).split())
        raise DataError(f"{request.name}: is not a whole Parquet file ({cause})") from error


def _batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = group.num_rows * limits.BLOCK_BYTES // max(1, group.total_byte_size)
        size = min(max(1, rows), _MAX_BATCH_ROWS)
        yield from file.iter_batches(size, row_groups=[index], use_threads=False)


class _Columns:
    def __init__(self, request: ReadRequest, metadata: Mapping[bytes, bytes]) -> None:
        self._request = request
        self._index: set[str] = set()
        self._classes: dict[str, list[str]] = {}
        # Metadata of another shape is another program's, and says nothing that is known here.
        with contextlib.suppress(ValueError, LookupError, TypeError):
            index = json.loads(metadata[b"pandas"])["index_columns"]
            known = header.known_names(request)
            self._index = {n for n in index if isinstance(n, str) and normalise(n) not in known}
        with contextlib.suppress(ValueError, LookupError, TypeError):
            features = json.loads(metadata[b"huggingface"])["info"]["features"]
            self._classes = dict(_class_names("", features))
        for name in sorted(self._index) if request.trained is None else ():
            if not name.startswith("__index_level_"):
                request.warn(
                    f"column {shown(name)} is pandas' index, and is left out; naming its type, as "
                    f"in {type_flag(name, 'category')}, keeps it"
                )

    def interpreted(self, chunk: Chunk) -> Chunk:
        kept = {name: array for name, array in chunk.columns.items() if name not in self._index}
        for name in self._classes.keys() & kept.keys():
            kept[name] = self._named(chunk, name, kept[name])
        return chunk.with_columns({name: _in_any_unit(array) for name, array in kept.items()})

    def _named(self, chunk: Chunk, name: str, ids: pa.Array) -> pa.Array:
        """The names of classes in place of their numbers. Hugging Face writes -1 for no label."""
        if cells.is_list(ids.type):
            lists = ids.cast(pa.list_(ids.type.value_type)).take(pa.array(range(len(ids))))
            named = self._named(chunk, name, lists.values)
            return pa.ListArray.from_arrays(lists.offsets, named, mask=lists.is_null())
        if not pa.types.is_integer(ids.type):
            return ids
        names = self._classes[name]
        ids = pc.if_else(pc.less(ids, 0), None, ids)
        if self._keeps_numbers(name, names):
            return ids
        if (largest := pc.max(ids).as_py() or 0) >= len(names):
            cause = f"{shown(name)} holds {largest}, but the file names only {len(names)} classes"
            raise DataError(f"{chunk.file}: {cause}; save it again with the right names")
        return pa.array(names, pa.string()).take(ids)

    def _keeps_numbers(self, name: str, names: list[str]) -> bool:
        """Whether the flags, or the data that the model was trained on, speak of the numbers."""
        options, trained = self._request.options, self._request.trained
        declared = options.column_types.get(NameIndex(options.column_types).find(name) or "")
        used = [*options.label_map]
        if trained is not None:
            labels = (
                label for c in trained.label_columns() if c.name == name for label in c.counts
            )
            used += set(labels) - set(options.label_map.values())
            declared = trained.kinds().get(name)
        is_quantity = declared in ("number", "regression") or options.task == "regression"
        if is_quantity and not all(map(dialect.is_number, names)):
            return True
        return any(_NUMBER.fullmatch(one) and one not in names for one in used)


def _class_names(name: str, feature: Any) -> Iterator[tuple[str, list[str]]]:
    """The columns that are a `ClassLabel`, or a list of those."""
    if isinstance(feature, list) and feature:
        yield from _class_names(name, feature[0])
    elif isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        yield name, list(map(str, feature["names"]))
    elif isinstance(feature, dict) and "_type" in feature:
        yield from _class_names(name, feature.get("feature"))
    elif isinstance(feature, dict):
        for key, inner in feature.items():
            yield from _class_names(f"{name}.{key}" if name else key, inner)


def _in_any_unit(array: pa.Array) -> pa.Array:
    """Times as texts and durations as microseconds, which are the same whatever the file's unit."""
    if pa.types.is_duration(array.type):
        counts, factor = (
            array.cast(pa.int64()).cast(pa.float64(), False),
            _MICROSECONDS[array.type.unit],
        )
        return pc.multiply(counts, factor) if factor >= 1 else pc.divide(counts, 1 / factor)
    if pa.types.is_temporal(array.type) and (strings := cells.as_strings(array)) is not None:
        return pc.replace_substring_regex(strings, r"\.0+(\D|$)|(\.\d*[1-9])0+(\D|$)", r"\1\2\3")
    return array

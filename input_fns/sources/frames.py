"""Python's tables and values, as a Parquet or JSON file of them would hold them.

Importing this does not import TensorFlow.
"""

import contextlib
import datetime
import decimal
import hashlib
from typing import Any

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.tables import cells, records
from input_fns.sources.tables.chunk import flat_columns

_HASHED_ROWS = 1 << 16
_REFUSED = (pa.ArrowException, TypeError, ValueError, OverflowError)

Columns = list[tuple[str, Any]]  # each one's name, and its series or array


def is_table(rows: Any) -> bool:
    """Of Arrow, pandas or Polars."""
    is_frame = hasattr(rows, "columns") and (hasattr(rows, "iloc") or hasattr(rows, "to_arrow"))
    return is_frame or isinstance(rows, pa.Table | pa.RecordBatch)


def columns_of(table: Any) -> Columns:
    """A pandas index is not among them."""
    if hasattr(table, "iloc"):
        return [(str(name), series) for name, series in table.items()]
    table = table.to_arrow() if hasattr(table, "to_arrow") else table
    return list(zip(table.schema.names, table.columns, strict=True))


def to_arrow(columns: Columns, where: str) -> pa.Table:
    arrays: dict[str, Any] = {}
    for name, values in columns:
        if name in arrays:
            raise DataError(f"{where}: has several columns named {shown(name)}; rename or drop one")
        arrays |= _arrays(name, values, where)
    return pa.table({name: _in_one_unit(values) for name, values in arrays.items()})


def _arrays(name: str, values: Any, where: str) -> dict[str, Any]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return {name: values}
    kind = str(getattr(values.dtype, "categories", values).dtype)
    if not kind.startswith(("interval", "period")):  # which Arrow cannot spell
        with contextlib.suppress(*_REFUSED):
            return {name: pa.array(values, from_pandas=True)}
    wheres = [f"{where}, row {index}" for index in range(len(values))]
    rows = [record(at, {name: value}) for at, value in zip(wheres, values.tolist(), strict=True)]
    return records.to_columns(rows, wheres)


def _in_one_unit(values: Any) -> Any:
    """A duration is read as its count, and pandas picks each frame's unit anew."""
    is_duration = pa.types.is_duration(values.type)
    return values.cast(pa.duration("us"), safe=False) if is_duration else values


def readable(values: Any) -> Any:
    """An Arrow array that Python can hold, whose own times have no nanoseconds nor year 10000."""
    kind = _readable_type(values.type)
    return values if kind == values.type else values.cast(kind, safe=False)


def to_list(values: Any) -> list[Any]:
    try:
        return list(values.to_pylist())
    except ValueError:  # Arrow needs pandas for a time with nanoseconds
        return list(readable(values).to_pylist())


def _readable_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable_type(field.type)) for field in kind])
    if cells.is_list(kind) or pa.types.is_dictionary(kind):
        inner = _readable_type(kind.value_type)
        if inner == kind.value_type:
            return kind
        return pa.large_list(inner) if cells.is_list(kind) else inner
    if pa.types.is_duration(kind):
        return pa.duration("us")
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)
    return pa.string() if is_time else kind


def digest(table: pa.Table) -> str:
    """The same however the table is cut into chunks."""
    total = hashlib.sha256()
    for start in range(0, len(table), _HASHED_ROWS):
        part = table.slice(start, _HASHED_ROWS)
        # Taking copies, which leaves out whatever else the buffers of a slice hold.
        batch = pa.record_batch(flat_columns(part)).take(np.arange(len(part)))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        total.update(sink.getvalue())
    return total.hexdigest()


def record(where: str, row: Any) -> dict[str, Any]:
    row = row._asdict() if hasattr(row, "_asdict") else row
    if not hasattr(row, "items"):
        raise DataError(f"{where}: is {shown(row)}, but must be a dict of its columns")
    return {
        key: plain(sorted(value, key=str) if isinstance(value, set) else value, where)  # of labels
        for key, value in records.leaves(row)
    }


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """The value as JSON would hold it."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' two
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value.astype("datetime64[s]"))
    if isinstance(value, np.timedelta64):
        return plain(value.astype("timedelta64[us]").item(), where)
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple) and depth < records.MAX_DEPTH:
        return [plain(one, where, depth + 1) for one in value]
    if isinstance(value, dict) and 0 < depth < records.MAX_DEPTH:  # such as a span in a list
        return {str(key): plain(one, where, depth + 1) for key, one in value.items()}
    if isinstance(value, datetime.timedelta):
        return value // datetime.timedelta(microseconds=1)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal) or type(value).__name__ in ("Interval", "Period"):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            raise DataError(f"{where}: has bytes that are not UTF-8 text; decode them") from None
    raise DataError(
        f"{where}: has a value of type {type(value).__name__}; give strings, numbers, dates, lists "
        "of numbers or None"
    )

"""Lists of numbers, and lists of such lists, as sequences of steps."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import counted, shown
from input_fns.sources.tables import cells, limits, number_lists, numbers
from input_fns.sources.tables.chunk import Chunk

_FAULTY = pa.struct({"cell": pa.string()})  # no real column is a struct: those are flattened


@dataclasses.dataclass(frozen=True)
class Sequences:
    steps: np.ndarray  # [sum of lengths, channels] float64
    lengths: np.ndarray  # [N]

    def row_of(self, step: int | np.integer) -> int:
        return int(np.searchsorted(np.cumsum(self.lengths), step, "right"))


def faulty(rows: int, row: int, cell: str) -> pa.Array:
    """Stands in for lists that have no one type, which is a fault only if they are read."""
    return pa.array([{"cell": cell} if index == row else None for index in range(rows)], _FAULTY)


def holds_sequences(kind: pa.DataType) -> bool:
    if not cells.is_list(kind):
        return bool(kind == _FAULTY)
    inner = kind.value_type.value_type if cells.is_list(kind.value_type) else kind.value_type
    return numbers.is_numeric(inner) or inner in (pa.null(), pa.bool_())


def read(chunk: Chunk, name: str, channels: int | None) -> Sequences:
    """Every step must have `channels` values, or if that is None, as many as the first."""
    array = chunk.columns[name]
    if array.type == _FAULTY:
        at = int(cells.mask(array.is_valid()).argmax())
        raise DataError(
            f"{chunk.where(at)}: {shown(name)} is {shown(array[at]['cell'])}, but it must be the "
            "same kind of list in every row, of numbers or of lists of numbers"
        )
    if array.type in (pa.string(), pa.large_string(), pa.binary()):
        array = number_lists.parse(chunk, name, has_channels=(channels or 1) > 1)
    if holds_sequences(array.type):
        lengths = cells.to_numpy(pc.list_value_length(array).fill_null(0))
        flat = pc.list_flatten(array)
        widths = np.ones(len(flat), int)
        if cells.is_list(flat.type):
            widths = cells.to_numpy(pc.list_value_length(flat).fill_null(0))
            flat = pc.list_flatten(flat)
        values = cells.to_numpy(flat.cast(pa.float64(), safe=False))
    else:
        # A TFRecord does not tell one number from a list of one.
        parsed = numbers.read(array, chunk.decimal)
        for row in np.flatnonzero(parsed.stray)[:1]:
            cell = shown(cells.text_at(array, row))
            cause = f"{shown(name)} must be a list of numbers, not {cell}"
            raise DataError(f"{chunk.where(row)}: {cause}")
        lengths = (~np.isnan(parsed.values)).astype(int)
        values = parsed.values[lengths > 0]
        widths = np.ones(len(values), int)
    channels = channels or max(1, int(widths[0]) if len(widths) else 1)
    for step in np.flatnonzero(widths != channels)[:1]:
        where = chunk.where(Sequences(values, lengths).row_of(step))
        raise DataError(
            f"{where}: a step of {shown(name)} has {counted(widths[step], 'value')}, not "
            f"{channels}; a sequence is a list of steps, each with one value for every channel"
        )
    for row in np.flatnonzero(lengths > limits.SEQUENCE_STEPS)[:1]:
        raise DataError(
            f"{chunk.where(row)}: {shown(name)} has {lengths[row]:,} steps, over the limit of "
            f"{limits.SEQUENCE_STEPS:,}; cut it into windows or sample it less often"
        )
    return Sequences(values.reshape(-1, channels), lengths)

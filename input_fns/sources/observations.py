"""Tables of observations for an agent to act on, and of the actions that were demonstrated."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import counted, listed, shown
from input_fns.sources.source import ColumnSpec, Layout, Rows, Source
from input_fns.sources.spaces import ACTION, OBSERVATION, ValueSpace
from input_fns.sources.stream import batched, warn_once
from input_fns.sources.tables import cells, numbers, sequences
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.source import TableSource

_ROWS_IN_A_BLOCK = 256


class ObservationTable(Source):
    """Labelled rows have the action among their inputs, as an array."""

    def __init__(self, table: TableSource) -> None:
        self.name, self._table = table.name, table

    def fingerprint(self) -> str:
        return self._table.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        raise DataError(f"{self.name}: does not say what the spaces are; name an environment")

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        names = (OBSERVATION, ACTION) if labelled else (OBSERVATION,)
        for chunk in filter(len, self._table.chunks(layout, False, warn_once(layout))):
            yield Rows({name: _column(chunk, name, getattr(layout.spaces, name)) for name in names})


def in_memory(rows: Iterable[tuple[str, Any]], space: ValueSpace) -> Iterator[Rows]:
    """From each row's place, and its observation or a dict with that."""

    def flat(where: str, row: Any) -> np.ndarray:
        given = row.get(OBSERVATION) if isinstance(row, Mapping) else row
        with contextlib.suppress(TypeError, ValueError):
            values = np.asarray(given, float)
            if given is not None and values.shape in (space.shape, (space.size,)):
                return values.ravel()
        raise DataError(
            f"{where}: is {shown(row)}, but an observation is {space}; give a list of "
            "observations, even of a single one"
        )

    for block in batched(rows, _ROWS_IN_A_BLOCK):
        values, places = np.stack([flat(*row) for row in block]), [where for where, _ in block]
        yield Rows({OBSERVATION: _checked(values, space, OBSERVATION, places.__getitem__)})


def _column(chunk: Chunk, wanted: str, space: ValueSpace) -> np.ndarray:
    if (name := chunk.names.find(wanted, f"{wanted}s")) is None:
        raise DataError(
            f"{chunk.where(0)}: has no column {wanted!r}, only {listed(chunk.names.all)}; put each "
            f"whole {wanted} into one cell of a column with that name"
        )
    values, sizes = _numbers(chunk, name, space)
    for row in np.flatnonzero(sizes != space.size)[:1]:
        raise DataError(
            f"{chunk.where(row)}: {shown(name)} has {counted(sizes[row], 'number')}, but here an "
            f"{wanted} is {space}; check that the file is of this environment"
        )
    return _checked(values.reshape(len(chunk), space.size), space, name, chunk.where)


def _numbers(chunk: Chunk, name: str, space: ValueSpace) -> tuple[np.ndarray, np.ndarray]:
    """All of a column's in order, and how many each row has."""
    array = chunk.columns[name]
    if cells.is_list(array.type) and array.type.value_type == pa.string():
        array = chunk.strings(name)  # numbers in quotes
    if space.size == 1 and array.type == pa.string():
        single = numbers.read(array, chunk.decimal)
        if not single.stray.any():
            return single.values, np.ones(len(chunk), int)
    rows = np.arange(len(chunk))
    while cells.is_list(array.type) and cells.is_list(array.type.value_type):
        rows = rows[cells.to_numpy(pc.list_parent_indices(array))]
        array = pc.list_flatten(array)
    inner = Chunk(chunk.file, {name: array}, chunk.places[rows], chunk.unit, decimal=chunk.decimal)
    found = sequences.read(inner, name, None)
    sizes = np.bincount(rows, found.lengths * found.steps.shape[1], len(chunk))
    return found.steps.ravel(), sizes.astype(int)


def _checked(
    values: np.ndarray, space: ValueSpace, name: str, where: Callable[[int], str]
) -> np.ndarray:
    """From float64 [N, size]. A continuous action beyond its bounds is left for clipping."""
    low, high = (bound.ravel() for bound in space.bounds())
    is_whole = space.dtype != "float32"
    if is_whole:
        is_good = (low <= values) & (values <= high) & (values == np.round(values))
    else:
        is_good = np.abs(values) <= numbers.FLOAT32_MAX
    for row, at in np.argwhere(~is_good)[:1].tolist():
        value = "a missing value" if np.isnan(values[row, at]) else f"{values[row, at]:g}"
        kind = f"a whole number from {low[at]:g} to {high[at]:g}" if is_whole else "a finite number"
        raise DataError(f"{where(row)}: {shown(name)} has {value}, but needs {kind}; correct it")
    return values.reshape(-1, *space.shape).astype(space.dtype)

"""What the reader of a format is given, and what it yields."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, shown
from input_fns.sources.source import EDITION, ColumnSpec, FileStyle, Layout, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables import cells, limits

CELL_BREAK = "\x1e"  # stands for a line break inside a cell, in a sheet that was saved as CSV


@dataclasses.dataclass(frozen=True)
class ReadRequest:
    """One pass over one file."""

    path: str
    name: str  # what messages call it
    start: bytes  # of its content, decompressed
    options: ReaderOptions
    trained: Layout | None  # None for the training data itself
    labelled: bool
    warn: Warn
    wanted: ColumnSpec
    sheet: str | None = None  # that the file was saved from

    @property
    def is_in_memory(self) -> bool:
        """Whether `start` is all of it."""
        return len(self.start) < limits.START_BYTES

    @property
    def edition(self) -> int:
        return self.trained.edition if self.trained else EDITION

    @property
    def trained_style(self) -> FileStyle:
        return self.trained.style if self.trained else FileStyle()

    @property
    def suffix(self) -> str:
        return os.path.splitext(compression.SUFFIX.sub("", self.name.lower()))[1]

    @property
    def takes_plain_lines(self) -> bool:
        kinds = [column.kind for column in self.trained.inputs] if self.trained else []
        return kinds == ["text"] and not self.labelled

    @property
    def text_column(self) -> str:
        """The name that a bare text goes under."""
        return self.options.text_column or "text"

    def with_options(self, **changes: Any) -> "ReadRequest":
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **changes))

    def with_warn(self, warn: Warn) -> "ReadRequest":
        return dataclasses.replace(self, warn=warn)

    def error(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.name}, line {line}: {cause}")


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file, or of several small ones, by column."""

    file: str
    columns: Mapping[str, pa.Array]
    places: np.ndarray  # [N] the number of each row's line, or of the row itself
    unit: str = "line"
    sparse: bool = False  # whether a column that is absent is merely missing in these rows
    decimal: str | None = None  # the file's decimal mark, where it is known
    style: FileStyle = dataclasses.field(default_factory=FileStyle)
    files: np.ndarray | None = None  # [N] each row's own, where there are several

    def __post_init__(self) -> None:
        check_width(self.file, len(self.columns))

    def __len__(self) -> int:
        return len(self.places)

    @functools.cached_property
    def names(self) -> NameIndex:
        return NameIndex(self.columns)

    def where(self, row: int | np.integer) -> str:
        file = self.file if self.files is None else str(self.files[row])
        return file if self.unit == "file" else f"{file}, {self.unit} {self.places[row]}"

    def file_of(self, row: int | np.integer) -> str:
        """The table that a row came from, where several small ones were joined."""
        return self.file if self.files is None or self.unit == "file" else str(self.files[row])

    def by_file(self, name: str) -> list["Chunk"]:
        """One column, as a chunk for each of those tables."""
        files = np.array(list(map(self.file_of, range(len(self)))))
        column = self.with_columns({name: self.columns[name]})
        parts = {file: column.filter(files == file) for file in dict.fromkeys(files.tolist())}
        return [dataclasses.replace(part, file=file, files=None) for file, part in parts.items()]

    def strings(self, name: str) -> pa.Array:
        strings = cells.as_strings(self.columns[name])
        if strings is None:
            kind = shown(self.columns[name].type)
            raise DataError(f"{self.file}: column {shown(name)} holds {kind} values, not text")
        return strings

    def with_columns(self, columns: Mapping[str, pa.Array]) -> "Chunk":
        return dataclasses.replace(self, columns=columns)

    def filter(self, keep: np.ndarray) -> "Chunk":
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = {name: array.filter(mask) for name, array in self.columns.items()}
        files = None if self.files is None else self.files[keep]
        return dataclasses.replace(self, columns=columns, places=self.places[keep], files=files)


def check_width(file: str, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise DataError(f"{file}: has {columns:,} columns, over the limit of {limits.COLUMNS:,}")


def flat_columns(batch: pa.RecordBatch | pa.Table) -> dict[str, pa.Array]:
    """A batch's columns, with the fields of nested objects as `outer.inner`."""
    pairs = zip(batch.schema.names, batch.columns, strict=True)
    return dict(leaf for name, array in pairs for leaf in _leaves(name.strip(), array))


def _leaves(name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child)
    else:
        yield name, array


def typed_chunks(
    file: str, batches: Iterable[pa.RecordBatch], decimal: str | None
) -> Iterator[Chunk]:
    """Arrow batches as chunks of bounded size, with their rows numbered from 1."""
    first = 1
    for batch in batches:
        step = max(1, len(batch) * limits.BLOCK_BYTES // max(1, batch.nbytes))
        for start in range(0, len(batch), step):
            part = batch.slice(start, step)
            places = first + np.arange(len(part))
            yield Chunk(file, flat_columns(part), places, "row", decimal=decimal)
            first += len(part)

"""One table that lists images: its chunks, each with the images of its rows."""

import dataclasses
import functools
import itertools
import os

from input_fns.errors import DataError
from input_fns.sources.images import paths
from input_fns.sources.images.loader import Loader
from input_fns.sources.names import LABEL_NAMES, counted, listed, shown
from input_fns.sources.source import ANY_COLUMNS, Part, ReaderOptions
from input_fns.sources.tables import cells
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.source import open_table

SPLIT_NAMES = ("split", "subset", "set", "data_set", "dataset", "usage", "partition", "phase")


class ImageList:
    def __init__(
        self,
        path: str,
        options: ReaderOptions,
        part: Part,
        edition: int,
        index: paths.ImageIndex | None = None,
    ) -> None:
        self.path, self._options = path, options
        wanted = dataclasses.replace(ANY_COLUMNS, edition=edition)
        self.table = open_table(path, options, wanted, part)
        self.locator = paths.Locator(path, index)
        self._found: dict[str, list[str]] = {}  # for each cell
        self._cells: dict[str, str] = {}  # for each file, the first that meant it

    @functools.cached_property
    def first(self) -> Chunk:
        for chunk in itertools.islice(self.table.chunks(), 1):
            return chunk
        raise DataError(f"{self.path}: has no rows of data")

    @functools.cached_property
    def column(self) -> str:
        """The one that gives the images in training."""
        return self.column_in(self.first)

    @property
    def label(self) -> str | None:
        """The first label column, if a flag or its name says that it is one."""
        return self.first.names.find(*(self._options.named_labels or LABEL_NAMES))

    @property
    def other_columns(self) -> list[str]:
        """Those that could be a label."""
        sibling = self.column.removesuffix(".bytes") + ".path"
        unused = (self.column, sibling, self._options.id_column, *self._options.ignore_columns)
        taken = {self.first.names.find(name) for name in (*unused, *SPLIT_NAMES) if name}
        return [name for name in self.first.columns if name not in taken]

    def column_in(self, chunk: Chunk, trained: str | None = None) -> str:
        if named := self._options.text_column:
            if name := chunk.names.find(named, f"{named}.bytes"):
                return name
            raise chunk.names.error(chunk.file, named, "text_column")
        if name := trained and chunk.names.find(trained):
            return name
        labels = {chunk.names.find(name) for name in self._options.named_labels or LABEL_NAMES}
        among = [name for name in chunk.columns if name not in labels]
        found = paths.image_columns(chunk, self.locator, among, sure=True)
        if len(found) != 1:
            cause = f"several columns ({listed(found)})" if found else "no column"
            raise DataError(
                f"{self.path}: is a table, and has {cause} of images' paths; name one with "
                "--text_column, or choose a model for tables"
            )
        return found[0]

    def files(self, chunk: Chunk, column: str) -> list[list[str]]:
        """For each row, the files that it may mean."""
        written = texts_of(chunk, column)
        self._found |= {c: self.locator.find(c) for c in set(written).difference(self._found) if c}
        return [self._found.get(cell, []) for cell in written]

    def images(self, chunk: Chunk, column: str, loader: Loader) -> list[str]:
        """Each row's image, as a path that the loader takes."""
        if column in chunk.columns and paths.is_binary(chunk.columns[column]):
            places = [chunk.where(row) for row in range(len(chunk))]
            for place, content in zip(places, chunk.columns[column].to_pylist(), strict=True):
                loader.keep(place, content or b"")
            return places
        found = self.files(chunk, column)
        for row, (cell, meant) in enumerate(zip(texts_of(chunk, column), found, strict=True)):
            if not meant:
                raise self._missing(chunk.where(row), column, cell, found.count([]) - 1)
            if doubt := self._doubt(cell, meant):
                advice = "write the paths from the table's folder"
                raise DataError(f"{chunk.where(row)}: {doubt}; {advice}")
        return [path for (path,) in found]

    def _doubt(self, cell: str, meant: list[str]) -> str | None:
        if meant[1:]:
            return f"{shown(cell)} could be {meant[0]} or {meant[1]}"
        other = self._cells.setdefault(meant[0], cell)
        if meant[0] == os.path.join(self.locator.folder, cell) or _is_ending(cell, other):
            return None
        return f"{shown(cell)} and {shown(other)} cannot both be {meant[0]}"

    def _missing(self, where: str, column: str, cell: str, more: int) -> DataError:
        if not cell:
            return DataError(
                f"{where}: has no path in {shown(column)}; fill it in, or remove the row"
            )
        others = f", as for at least {counted(more, 'later row')}" if more else ""
        advice = "download it first" if "://" in cell else "add the file, or remove the row"
        path = cell if "://" in cell else os.path.join(self.locator.folder, cell)
        return DataError(
            f"{where}: {' '.join(path.split())[-200:]}: no such file{others}; {advice}"
        )


def texts_of(chunk: Chunk, column: str) -> list[str]:
    """Blank where the chunk lacks the column."""
    name = chunk.names.find(column)
    return cells.tidy(chunk.strings(name)).to_pylist() if name else [""] * len(chunk)


def _is_ending(one: str, other: str) -> bool:
    """Whether two cells can be spellings of one path."""
    short, long = sorted(("/" + cell.replace("\\", "/").lower() for cell in (one, other)), key=len)
    return long.endswith(short.replace("/./", "/"))

"""Images that tables list: a column of their paths or their bytes, beside any label columns."""

import dataclasses
import functools
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from input_fns.sources.images import classes, paths, split_folders
from input_fns.sources.images.image_list import SPLIT_NAMES, ImageList, texts_of
from input_fns.sources.images.layout import INPUT, log
from input_fns.sources.images.listing import Entry, left_out
from input_fns.sources.images.loader import Loader
from input_fns.sources.names import listed, shown
from input_fns.sources.source import (
    Column,
    ColumnSpec,
    FileStyle,
    Layout,
    Part,
    ReaderOptions,
    Rows,
    Source,
)
from input_fns.sources.stream import Warn, digest_of
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.source import TableSource

_NAME = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|xls[xmb]?|ods)(\.(gz|bz2|xz|zstd?))?$", re.IGNORECASE
)
_FILE = "image file"  # an added column; its paths are quoted, since a table's texts get tidied


def has_table_name(path: str) -> bool:
    return bool(_NAME.search(path))


@dataclasses.dataclass(eq=False)
class ImageTable(Source):
    name: str
    spec: str
    lists: Sequence[ImageList]
    options: ReaderOptions
    part: Part
    edition: int
    # The images that the tables are expected to list, and what there is to say so far.
    found: classes.Arrangement = dataclasses.field(default_factory=lambda: classes.Arrangement([]))
    _loader: Loader = dataclasses.field(default_factory=Loader)
    _has_warned: bool = False

    def fingerprint(self) -> str:
        tables = "".join(one.table.fingerprint() for one in self.lists)
        return digest_of(tables + self._loader.digest((None, path) for path in self._paths))

    def survey(self, wanted: ColumnSpec) -> Layout:
        first, options = self.lists[0], self.options
        if wanted.label_kind is None:
            column, of_pixels = self._loader.survey(self._paths)
            style = FileStyle(text_column=first.column)
            return Layout(
                inputs=(column,), rows=len(self._paths), style=style, warnings=(*of_pixels,)
            )
        if not first.label and not options.named_labels and len(first.other_columns) == 1:
            options = dataclasses.replace(options, label_column=first.other_columns[0])
        layout = self._table(options).survey(dataclasses.replace(wanted, kinds=("text",)))
        column, of_pixels = self._loader.survey(self._paths)
        return dataclasses.replace(
            layout,
            inputs=(column,),
            style=dataclasses.replace(layout.style, text_column=first.column),
            warnings=(*layout.warnings, *self._warnings(), *of_pixels),
        )

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        for warning in self._warnings() if labelled and not self._has_warned else ():
            log.warning("%s", warning)
        as_table = dataclasses.replace(layout, inputs=(Column(_FILE, "text"),))
        for rows in self._table(self.options).read(as_table, labelled=labelled):
            found = list(map(urllib.parse.unquote, rows.inputs[_FILE]))
            for part, contents in self._loader.batches(found, layout.inputs[0].shading):
                ids = (rows.ids or found)[part]
                yield dataclasses.replace(rows.part(part), inputs={INPUT: contents}, ids=ids)

    def among(self, every: classes.Arrangement) -> classes.Arrangement:
        """Only the images that it lists, unless it lists none of them."""
        known = set(map(os.path.normpath, self._paths))
        if not (images := [one for one in every.images if os.path.normpath(one.path) in known]):
            return every
        warnings = every.warnings + self.found.warnings
        return dataclasses.replace(every, images=images, notes=self.found.notes, warnings=warnings)

    def _table(self, options: ReaderOptions) -> TableSource:
        options = dataclasses.replace(options, text_column=_FILE)
        return TableSource(self.name, self.spec, self._chunks, self.fingerprint, options)

    def _chunks(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
        """With the column `_FILE`. If they are labelled, only the rows of the part."""
        name = trained.style.text_column if trained else None
        if trained:
            trained = dataclasses.replace(trained, inputs=(Column(name or INPUT, "text"),))
        for one in self.lists:
            column = one.column if labelled else None
            for chunk in one.table.chunks(trained, labelled, warn):
                column = column or one.column_in(chunk, name)
                chunk = self._of_split(chunk) if labelled else chunk
                found = one.images(chunk, column, self._loader)
                chunk = _with_files(chunk, column, found)
                if labelled:
                    chunk = chunk.filter(np.array([path in self._wanted for path in found], bool))
                if len(chunk):
                    yield chunk

    def _warnings(self) -> list[str]:
        """It also says which split is read."""
        self._has_warned = True
        known = set(map(os.path.normpath, self._listed))
        unlisted = [one for one in self.found.images if os.path.normpath(one.path) not in known]
        if self._paths and self.split_cell:  # rows of the other splits may list them
            unlisted = []
        for note in self.found.notes:
            log.info("%s: %s", self.spec, note)
        return self.found.warnings + left_out(unlisted, f"no row of {self.lists[0].path} lists it")

    @functools.cached_property
    def _listed(self) -> list[str]:
        return [
            path
            for one in self.lists
            for chunk in one.table.chunks()
            for path in one.images(self._of_split(chunk), one.column, self._loader)
        ]

    @functools.cached_property
    def _paths(self) -> list[str]:
        """Of the part, where one table lists the images of several split folders."""
        if not self._may_hold_splits or self.split_cell:
            return self._listed
        images = [Entry(path, tuple(os.path.abspath(path).split("/")[1:])) for path in self._listed]
        arranged = classes.arrange(images, [], self.part, self.edition)
        self.found.notes += arranged.notes
        self.found.warnings += arranged.warnings
        kept = {image.path for image in arranged.images}
        return [path for path in self._listed if path in kept]

    @functools.cached_property
    def _wanted(self) -> set[str]:
        return set(self._paths)

    @property
    def _may_hold_splits(self) -> bool:
        return self.edition > 1 and not self.lists[0].locator.split

    @functools.cached_property
    def split_cell(self) -> tuple[str, str] | None:
        """A column that gives each row's split, and the part's cell in it."""
        name = self.lists[0].first.names.find(*SPLIT_NAMES)
        if not name or not self._may_hold_splits or name == self.lists[0].label:
            return None
        chunks = (chunk for one in self.lists for chunk in one.table.chunks())
        distinct = sorted(
            {cell for chunk in chunks for cell in _cells(chunk, name)},
            key=lambda cell: (len(cell), cell),
        )
        found = {cell: split for cell in distinct if (split := split_folders.split_of(cell))}
        if len(set(found.values())) < 2:
            return None
        if others := [cell for cell in distinct if cell not in found]:
            self.found.warnings.append(
                f"left out the rows whose {shown(name)} is {listed(others, 5)}"
            )
        return name, self.found.choose(found, self.part)

    def _of_split(self, chunk: Chunk) -> Chunk:
        if not self.split_cell:
            return chunk
        name, wanted = self.split_cell
        return chunk.filter(np.array([cell == wanted for cell in _cells(chunk, name)], bool))


def _with_files(chunk: Chunk, column: str, found: list[str]) -> Chunk:
    """Without the images' bytes, if the column holds those."""
    others = dict(chunk.columns)
    if column in others and paths.is_binary(others[column]):
        del others[column]
    quoted = pa.array(list(map(urllib.parse.quote, found)), pa.string())
    return chunk.with_columns({_FILE: quoted, **others})


def _cells(chunk: Chunk, name: str) -> list[str]:
    return [cell.lower() for cell in texts_of(chunk, name)]

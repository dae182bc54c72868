"""Images that a table lists: a column of their paths, beside any label columns."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator

from input_fns.errors import DataError
from input_fns.sources.forms import PICTURE_NAME
from input_fns.sources.images.layout import INPUT
from input_fns.sources.images.source import ImageFiles, unlabelled
from input_fns.sources.names import listed, shown
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.stream import digest_of
from input_fns.sources.tables import cells
from input_fns.sources.tables.source import open_table

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


class ImageTable(Source):
    """A path that is not absolute starts from the table's folder."""

    def __init__(self, spec: str, options: ReaderOptions) -> None:
        self._spec, self._options = os.path.expanduser(spec), options
        self._table = open_table(spec, options)
        self.name = self._table.name

    def fingerprint(self) -> str:
        return digest_of(self._table.fingerprint() + self._all_files.fingerprint())

    def survey(self, wanted: ColumnSpec) -> Layout:
        table = open_table(self._spec, dataclasses.replace(self._options, text_column=self._column))
        layout = table.survey(dataclasses.replace(wanted, kinds=("text",)))
        shape, warnings = self._all_files.inspect(labelled=False)
        return dataclasses.replace(
            layout,
            inputs=(Column(INPUT, "image", shape=shape),),
            style=dataclasses.replace(layout.style, text_column=self._column),
            warnings=(*layout.warnings, *warnings),
        )

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        # A file of paths alone is no table to search, so it must name them as training did.
        column = (not labelled and layout.style.text_column) or self._column
        for rows in self._rows(layout, column, labelled):
            start = 0
            for images in self._files(rows.inputs[column]).read(layout, labelled=False):
                part = slice(start, start := start + len(images))
                ids = rows.ids[part] if rows.ids else images.ids
                yield Rows(images.inputs, rows.labels and rows.labels[part], ids)

    def _rows(self, layout: Layout, column: str, labelled: bool) -> Iterator[Rows]:
        as_table = dataclasses.replace(layout, inputs=(Column(column, "text"),))
        return self._table.read(as_table, labelled=labelled)

    def _files(self, paths: Iterable[str]) -> ImageFiles:
        found = [os.path.join(os.path.dirname(self._spec), path) for path in paths]
        return ImageFiles(self.name, self._spec, unlabelled(found), self._options)

    @functools.cached_property
    def _all_files(self) -> ImageFiles:
        paths = []
        for chunk in self._table.chunks():
            if (name := chunk.names.find(self._column)) is None:
                raise chunk.names.error(chunk.file, self._column, "text_column")
            found = cells.tidy(chunk.strings(name)).to_pylist()
            if "" in found:
                cause = f"has no path in {shown(name)}; fill it in, or remove the row"
                raise DataError(f"{chunk.where(found.index(''))}: {cause}")
            paths += found
        return self._files(paths)

    @functools.cached_property
    def _column(self) -> str:
        """The one that holds the paths."""
        if self._options.text_column:
            return self._options.text_column
        found = [
            name
            for chunk in itertools.islice(self._table.chunks(), 1)
            for name, array in chunk.columns.items()
            if PICTURE_NAME.search(str(array[0]).strip())
        ]
        if len(found) != 1:
            cause = f"several columns ({listed(found)})" if found else "no column"
            raise DataError(
                f"{self._spec}: is a table, and has {cause} of images' paths; name one with "
                "--text_column, or choose a model for tables"
            )
        return found[0]

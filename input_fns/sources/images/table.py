"""Images that a table lists: a column of their paths, beside any label columns."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator

from input_fns.errors import DataError
from input_fns.sources.images.layout import INPUT
from input_fns.sources.images.source import ImageFiles, unlabelled
from input_fns.sources.names import flag, listed
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.stream import digest_of
from input_fns.sources.tables import cells
from input_fns.sources.tables.source import open_table

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
_IMAGE_PATH = re.compile(r"(?i).+\.(png|jpe?g|gif|bmp|webp|tiff?)\s*")


class ImageTable(Source):
    """A path that is not absolute starts from the table's folder."""

    def __init__(self, spec: str, options: ReaderOptions) -> None:
        self._spec, self._options = os.path.expanduser(spec), options
        self._column = options.text_column or _column_of_paths(spec, options)
        self._table = open_table(spec, dataclasses.replace(options, text_column=self._column))
        self.name = self._table.name

    def _as_table(self, layout: Layout) -> Layout:
        return dataclasses.replace(layout, inputs=(Column(self._column, "text"),))

    def _files(self, rows: Rows) -> ImageFiles:
        folder = os.path.dirname(self._spec)
        paths = [os.path.join(folder, cell) for cell in rows.inputs[self._column]]
        return ImageFiles(self.name, self._spec, unlabelled(paths), self._options)

    @functools.cached_property
    def _all_files(self) -> ImageFiles:
        blocks = self._table.read(self._as_table(Layout()), labelled=False)
        paths = [cell for rows in blocks for cell in rows.inputs[self._column]]
        return self._files(Rows({self._column: paths}))

    def fingerprint(self) -> str:
        return digest_of(self._table.fingerprint() + self._all_files.fingerprint())

    def survey(self, wanted: ColumnSpec) -> Layout:
        layout = self._table.survey(dataclasses.replace(wanted, kinds=("text",)))
        shape, warnings = self._all_files.inspect(labelled=False)
        return dataclasses.replace(
            layout,
            inputs=(Column(INPUT, "image", shape=shape),),
            warnings=(*layout.warnings, *warnings),
        )

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        for rows in self._table.read(self._as_table(layout), labelled=labelled):
            start = 0
            for images in self._files(rows).read(layout, labelled=False):
                part = slice(start, start := start + len(images))
                ids = rows.ids[part] if rows.ids else images.ids
                yield Rows(images.inputs, rows.labels and rows.labels[part], ids)


def _column_of_paths(spec: str, options: ReaderOptions) -> str:
    chunk = open_table(spec, options).first_chunk()
    firsts = {name: cells.as_strings(array[:1]) for name, array in chunk.columns.items()}
    found = [name for name, one in firsts.items() if one and _IMAGE_PATH.fullmatch(str(one[0]))]
    if len(found) != 1:
        cause = f"several columns ({listed(found)})" if found else "no column"
        raise DataError(
            f"{spec}: is a table, and has {cause} of images' paths; name one with "
            f"{flag('text_column', found[0] if found else 'NAME')}, or choose a model for tables"
        )
    return found[0]

"""Unlabelled text: the lines of text files, or one column of a table."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.source import (
    Column,
    ColumnSpec,
    FileStyle,
    Layout,
    ReaderOptions,
    Rows,
    Source,
)
from input_fns.sources.tables import cells, decoding, discovery, formats, table
from input_fns.sources.tables.chunk import Chunk, Request
from input_fns.sources.tables.names import shown

TEXT = "text"

# Left out of a folder of tables, but here they are what there is to learn from.
_ALSO_TEXT = (".md", ".rst", ".py", ".r", ".sh", ".log", ".yaml", ".yml")
_COLUMN = Column(TEXT, "text", is_verbatim=True)

_log = logging.getLogger(__name__)


def open_corpus(spec: str, options: ReaderOptions) -> Source:
    """A file, a folder, a glob, or "-" for standard input."""
    return _Files(spec, table.checked(options))


def as_rows(texts: Iterable[str], ids: list[str] | None = None) -> Rows:
    return Rows({TEXT: cells.as_written(texts)}, ids=ids)


def layout_of(source: str, blocks: Iterable[Rows]) -> Layout:
    """Every text is a row, and a blank one counts as missing."""
    rows = blank = 0
    for block in blocks:
        rows += len(block)
        blank += sum(not text.strip() for text in block.inputs[TEXT])
    if rows == blank:
        raise DataError(f"{source}: holds no text; check that it is the right file")
    return Layout(inputs=(dataclasses.replace(_COLUMN, missing=blank),), rows=rows)


class _Files(Source):
    def __init__(self, spec: str, options: ReaderOptions) -> None:
        self.name = discovery.short_name(spec)
        self._spec, self._options = spec, options
        self._files = discovery.find(spec, _log.warning, also=_ALSO_TEXT)

    def fingerprint(self) -> str:
        return files.digest(file.path for file in self._files)

    def survey(self, wanted: ColumnSpec) -> Layout:
        warnings: list[str] = []
        layout = layout_of(self._spec, self._rows(Layout(inputs=(_COLUMN,)), warnings.append))
        options = self._options
        return dataclasses.replace(
            layout,
            id_column=options.id_column,
            warnings=tuple(warnings),
            style=FileStyle(text_column=options.text_column, encoding=options.encoding),
        )

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        def warn(message: str) -> None:
            if message not in layout.warnings:
                _log.warning("%s", message)

        return self._rows(layout, warn)

    def _rows(self, layout: Layout, warn: Callable[[str], None]) -> Iterator[Rows]:
        for file in self._files:
            request = Request(file.path, file.name, self._options, layout, False, warn)
            format_ = _format(request)
            if format_ == "text":
                for block in decoding.blocks(request):
                    yield as_rows(block.data.decode().split("\n")[:-1])
            else:
                yield from self._column(request, format_, layout)

    def _column(self, request: Request, format_: str, layout: Layout) -> Iterator[Rows]:
        typed = self._options.text_column
        wanted = [typed] if typed else [*filter(None, [layout.style.text_column]), TEXT]
        id_column = self._options.id_column or layout.id_column
        has_column = False
        for chunk in formats.READERS[format_](_as_table(request, wanted[0])):
            only = chunk.names.all if len(chunk.columns) == 1 and not typed else []
            name = chunk.names.find(*wanted, *only)
            if name is None and not (chunk.sparse and has_column):
                raise DataError(
                    f"{chunk.file}: has no column {shown(wanted[0])}; "
                    f"{chunk.names.advice(wanted[0])}; name one with --text_column, or pass "
                    "--format=text to read whole lines"
                )
            has_column = True
            id_name = chunk.names.find(id_column) if id_column else None
            if self._options.id_column and id_name is None and not chunk.sparse:
                cause = f"has no column {shown(id_column)} for --id_column"
                raise DataError(f"{chunk.file}: {cause}; {chunk.names.advice(str(id_column))}")
            texts: Sequence[str] = _strings(chunk, name) if name else [""] * len(chunk)
            yield as_rows(texts, _strings(chunk, id_name) if id_name else None)


def _format(request: Request) -> str:
    """Commas and tabs make a table only of a file that is named, or said, to be one."""
    options = request.options
    found = formats.detect(request)
    said = options.format or options.text_column or options.column_names or options.delimiter
    is_table = found != "csv" or said or re.fullmatch(r"\.[ct]sv", request.suffix)
    return found if is_table else "text"


def _as_table(request: Request, text_column: str) -> Request:
    """Naming the column keeps the reader of delimited files from taking them for plain lines."""
    options = dataclasses.replace(request.options, text_column=text_column)
    return dataclasses.replace(request, options=options)


def _strings(chunk: Chunk, name: str) -> list[str]:
    strings = cells.as_strings(chunk.columns[name])
    if strings is None:
        kind = shown(chunk.columns[name].type)
        raise DataError(f"{chunk.file}: column {shown(name)} holds {kind} values, not text")
    return list(strings.to_pylist())

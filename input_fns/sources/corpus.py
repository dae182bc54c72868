"""Unlabelled text: the lines of text files, or one column of a table."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import (
    Column,
    ColumnSpec,
    FileStyle,
    Layout,
    Part,
    ReaderOptions,
    Rows,
)
from input_fns.sources.stream import StreamSource, Warn, warn_once
from input_fns.sources.tables import cells, decoding, documents, formats
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import checked

TEXT = "text"

_COLUMN = Column(TEXT, "text", is_verbatim=True)


class CorpusSource(StreamSource[Rows]):
    """Every text is a row, and a blank one counts as missing."""

    def survey(self, wanted: ColumnSpec) -> Layout:
        warnings: list[str] = []
        rows = blank = 0
        for block in self._stream(Layout(inputs=(_COLUMN,)), False, warnings.append):
            rows += len(block)
            blank += sum(not text.strip() for text in block.inputs[TEXT])
        if rows == blank:
            raise DataError(f"{self._where}: holds no text; check that it is the right file")
        return Layout(
            inputs=(dataclasses.replace(_COLUMN, missing=blank),),
            rows=rows,
            id_column=self.options.id_column,
            warnings=tuple(warnings),
            style=FileStyle(text_column=self.options.text_column, encoding=self.options.encoding),
        )

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        return iter(self._stream(layout, False, warn_once(layout)))


def open_corpus(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> CorpusSource:
    found = DataFiles(spec, checked(options), wanted, part)

    def blocks(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Rows]:
        for request in found.requests(trained, labelled, warn):
            if (format_ := _format(request)) == "text":
                for block in decoding.blocks(request):
                    yield as_rows(block.data.decode().split("\n")[:-1])
            else:
                yield from _column(request, format_)

    return CorpusSource(found.name, spec, blocks, found.digest, found.options)


def as_rows(texts: Iterable[str], ids: list[str] | None = None) -> Rows:
    return Rows({TEXT: cells.as_written(texts)}, ids=ids)


def _format(request: ReadRequest) -> str:
    """Commas and tabs make a table only of a file that is named, or said, to be one."""
    options = request.options
    found = formats.detect(request)
    said = options.format or options.text_column or options.column_names or options.delimiter
    is_table = found not in ("csv", "fasttext") or said or re.fullmatch(r"\.[ct]sv", request.suffix)
    return found if is_table and found != documents.FORMAT else "text"


def _column(request: ReadRequest, format_: str) -> Iterator[Rows]:
    options, trained = request.options, request.trained or Layout()
    typed = options.text_column
    wanted = [typed] if typed else [*filter(None, [trained.style.text_column]), TEXT]
    id_column = options.id_column or trained.id_column
    has_column = False
    # Naming the column keeps the reader of delimited files from taking them for plain lines.
    for chunk in formats.read(request.with_options(text_column=wanted[0]), format_):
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
        if options.id_column and id_name is None and not chunk.sparse:
            raise chunk.names.error(chunk.file, options.id_column, "id_column")
        texts = chunk.strings(name).to_pylist() if name else [""] * len(chunk)
        yield as_rows(texts, chunk.strings(id_name).to_pylist() if id_name else None)

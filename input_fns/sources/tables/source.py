"""A table as a `Source`."""

import codecs
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping

import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import (
    ANY_COLUMNS,
    TASKS,
    ColumnSpec,
    Layout,
    Part,
    ReaderOptions,
    Rows,
)
from input_fns.sources.stream import StreamSource, Warn, digest_of, warn_once
from input_fns.sources.tables import documents, formats, small_files
from input_fns.sources.tables.chunk import Chunk, ReadRequest, typed_chunks
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.rows import RowConverter
from input_fns.sources.tables.survey import survey

_TOLD_BY_CONTENT = ("xlsx", "xls", "ods")


class TableSource(StreamSource[Chunk]):
    _surveyed: Layout | None = None

    def survey(self, wanted: ColumnSpec) -> Layout:
        read = functools.partial(self._stream, None, True)
        self._surveyed = survey(self._where, read, self.options, wanted)
        return self._surveyed

    def chunks(
        self, trained: Layout | None = None, labelled: bool = True, warn: Warn = lambda _: None
    ) -> Iterable[Chunk]:
        """Its cells as they are."""
        return self._stream(trained, labelled, warn)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        is_training = self._surveyed is not None and self._surveyed.inputs == layout.inputs
        # The survey has put whatever is wrong with the training data into its layout.
        warn: Warn = (lambda _: None) if is_training else warn_once(layout)
        chunks = self._stream(None if is_training else layout, labelled, warn)
        return RowConverter(layout, self.options, warn).run(self._where, chunks, labelled=labelled)


class ArrowSource(TableSource):
    """Typed Arrow batches. `batches` is called once for each pass."""

    def __init__(
        self,
        name: str,
        batches: Callable[[], Iterable[pa.RecordBatch]],
        fingerprint: Callable[[], str],
        options: ReaderOptions,
    ) -> None:
        def chunks(*_: object) -> Iterator[Chunk]:
            return typed_chunks(name, batches(), self.options.decimal)

        super().__init__(name, name, chunks, fingerprint, checked(options))


def open_table(
    spec: str, options: ReaderOptions, wanted: ColumnSpec = ANY_COLUMNS, part: Part = "train"
) -> TableSource:
    return table_in(DataFiles(spec, checked(options), wanted, part))


def table_in(found: DataFiles) -> TableSource:
    def chunks(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
        if documents.are_in(found, trained, labelled):
            return documents.read(found, trained, labelled, warn)
        read = functools.partial(_chunks_of, warns_if_empty=len(found.all) > 1 or not labelled)
        parts = small_files.read_all(found.requests(trained, labelled, warn), read)
        needed = set(trained.column_names() if trained else ())
        partitions = {file.name: file.partition(needed) for file in found.all}
        return (_with_partitions(chunk, partitions) for chunk in parts)

    def fingerprint() -> str:
        """What the names of folders say is content too."""
        if documents.are_in(found, None, True):
            return digest_of(f"{found.digest()}{list(documents.classes(found).values())}")
        values = [file.partition() for file in found.all]
        return digest_of(f"{found.digest()}{values}") if any(values) else found.digest()

    return TableSource(found.name, found.where, chunks, fingerprint, found.options)


def _chunks_of(request: ReadRequest, warns_if_empty: bool) -> Iterator[Chunk]:
    chunk = None
    for chunk in formats.read(request):
        yield chunk
    if chunk is None and warns_if_empty:
        request.warn(f"{request.name}: has no rows of data")


def _with_partitions(chunk: Chunk, partitions: Mapping[str, Iterable[tuple[str, str]]]) -> Chunk:
    names = [chunk.file] if chunk.files is None else chunk.files
    pairs = [dict(partitions.get(name, ())) for name in names]
    keys = dict.fromkeys(key for one in pairs for key in one)
    repeats = len(chunk) // len(pairs)
    added = {key: pa.array([one.get(key, "") for one in pairs] * repeats) for key in keys}
    return chunk.with_columns({**added, **chunk.columns})


def checked(options: ReaderOptions) -> ReaderOptions:
    if options.task not in (None, *TASKS):
        raise DataError(f"--task is {shown(options.task)}, but must be one of {', '.join(TASKS)}")
    if options.label_column and options.label_columns:
        raise DataError("--label_column and --label_columns both name the label; give only one")
    if options.label_column and options.target_column:
        raise DataError("--label_column and --target_column both name the label; give only one")
    if options.label_separator and options.task not in (None, "multilabel"):
        raise DataError(f"--label_separator is for --task=multilabel, not {options.task}")
    if options.group_column and options.time_column:
        raise DataError("--group_column and --time_column both choose the held-out rows; give one")
    format_ = options.format and options.format.lower()
    format_ = None if format_ in _TOLD_BY_CONTENT else format_
    if format_ and format_ not in (*formats.READERS, documents.FORMAT):
        known = ", ".join([*formats.READERS, documents.FORMAT])
        raise DataError(f"--format is {shown(options.format)}, but must be one of {known}")
    decimal = {"point": ".", "comma": ","}.get(options.decimal or "", options.decimal)
    if decimal not in (None, ".", ","):
        raise DataError(f"--decimal is {shown(decimal)}, but must be . or ,")
    if options.skip_rows is not None and options.skip_rows < 0:
        raise DataError(f"--skip_rows is {options.skip_rows}, but cannot be negative")
    if options.encoding:
        try:
            codecs.getincrementaldecoder(options.encoding)
            "a".encode(options.encoding)
        except (LookupError, UnicodeError) as error:
            cause = "which is no known encoding; try utf-8, utf-16, cp1252 or shift_jis"
            raise DataError(f"--encoding is {shown(options.encoding)}, {cause}") from error
    delimiter = options.delimiter
    if delimiter is None and format_ == "tsv":
        delimiter = "\t"
    return dataclasses.replace(options, format=format_, decimal=decimal, delimiter=delimiter)

"""A table as a `Source`."""

import codecs
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import (
    TASKS,
    ColumnSpec,
    Layout,
    ModelsFor,
    ReaderOptions,
    Rows,
    another_model,
)
from input_fns.sources.stream import StreamSource, Warn, digest_of, warn_once
from input_fns.sources.tables import formats
from input_fns.sources.tables.chunk import Chunk, typed_chunks
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.rows import RowConverter
from input_fns.sources.tables.survey import survey


class TableSource(StreamSource[Chunk]):
    _surveyed: Layout | None = None

    def survey(self, wanted: ColumnSpec) -> Layout:
        read = functools.partial(self._stream, None, True)
        self._surveyed = survey(self._where, read, self.options, wanted)
        return self._surveyed

    def chunks(self) -> Iterable[Chunk]:
        """Its cells as they are, with no warnings."""
        return self._stream(None, True, lambda _: None)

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
    spec: str, options: ReaderOptions, models_for: ModelsFor = another_model
) -> TableSource:
    found = DataFiles(spec, checked(options), models_for)

    def chunks(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
        for file, request in zip(found.all, found.requests(trained, labelled, warn), strict=True):
            empty = True
            for chunk in filter(len, formats.READERS[formats.detect(request)](request)):
                empty = False
                constants = {key: pa.repeat(value, len(chunk)) for key, value in file.partition}
                yield chunk.with_columns({**constants, **chunk.columns})
            if empty and (len(found.all) > 1 or not labelled):
                warn(f"{file.name}: has no rows of data")

    def fingerprint() -> str:
        partitions = [file.partition for file in found.all]
        return digest_of(f"{found.digest()}{partitions}") if any(partitions) else found.digest()

    return TableSource(found.name, found.where, chunks, fingerprint, found.options)


def checked(options: ReaderOptions) -> ReaderOptions:
    if options.task not in (None, *TASKS):
        raise DataError(f"--task is {shown(options.task)}, but must be one of {', '.join(TASKS)}")
    if options.label_column and options.label_columns:
        raise DataError("--label_column and --label_columns both name the label; give only one")
    if options.label_separator and options.task not in (None, "multilabel"):
        raise DataError(f"--label_separator is for --task=multilabel, not {options.task}")
    format_ = options.format and options.format.lower()
    if format_ and format_ not in formats.READERS:
        known = ", ".join(formats.READERS)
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

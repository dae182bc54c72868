"""A table as a `Source`."""

import codecs
import dataclasses
import hashlib
import logging
from collections.abc import Callable, Iterator

import pyarrow as pa

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.tables import discovery, formats
from input_fns.sources.tables.chunk import Chunk, Request, typed_chunks
from input_fns.sources.tables.names import shown
from input_fns.sources.tables.rows import Converter
from input_fns.sources.tables.survey import Survey

_LOG = logging.getLogger(__name__)
_Warn = Callable[[str], None]
# Takes the training data's layout (None for that data itself), `labelled`, and where to warn.
_Chunks = Callable[[Layout | None, bool, _Warn], Iterator[Chunk]]


def open_table(spec: str, options: ReaderOptions) -> Source:
    """A file, a folder, a glob, or "-" for standard input."""
    options = checked(options)
    found = discovery.find(spec, _LOG.warning)

    def chunks(trained: Layout | None, labelled: bool, warn: _Warn) -> Iterator[Chunk]:
        for file in found:
            request = Request(file.path, file.name, options, trained, labelled, warn)
            empty = True
            for chunk in formats.read(request):
                if len(chunk):
                    empty = False
                    constants = {key: pa.repeat(value, len(chunk)) for key, value in file.partition}
                    yield chunk.with_columns({**constants, **chunk.columns})
            if empty and (len(found) > 1 or not labelled):
                warn(f"{file.name}: has no rows of data")

    def fingerprint() -> str:
        digest = files.digest(file.path for file in found)
        partitions = [file.partition for file in found]
        if any(partitions):
            return hashlib.sha256(f"{digest}{partitions}".encode()).hexdigest()
        return digest

    shown_as = "stdin" if spec == "-" else spec
    return _Table(discovery.short_name(spec), shown_as, chunks, fingerprint, options)


def from_batches(
    name: str,
    batches: Callable[[], Iterator[pa.RecordBatch]],
    fingerprint: Callable[[], str],
    options: ReaderOptions,
) -> Source:
    """Typed Arrow batches. `batches` is called once for each pass."""
    options = checked(options)

    def chunks(trained: Layout | None, labelled: bool, warn: _Warn) -> Iterator[Chunk]:
        return typed_chunks(name, batches(), decimal=options.decimal)

    return _Table(name, name, chunks, fingerprint, options)


class _Table(Source):
    def __init__(
        self,
        name: str,
        shown_as: str,
        chunks: _Chunks,
        fingerprint: Callable[[], str],
        options: ReaderOptions,
    ) -> None:
        self.name = name
        self._shown_as, self._chunks, self._options = shown_as, chunks, options
        self._fingerprint = fingerprint
        self._surveyed: Layout | None = None

    def fingerprint(self) -> str:
        return self._fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        warnings: list[str] = []
        chunks = self._chunks(None, True, warnings.append)
        self._surveyed = Survey(self._shown_as, self._options, wanted).run(chunks, warnings)
        return self._surveyed

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        is_training = self._surveyed is not None and self._surveyed.inputs == layout.inputs
        said = set(layout.warnings)

        def warn(message: str) -> None:
            # The survey has put whatever is wrong with the training data into its layout.
            if not is_training and message not in said:
                said.add(message)
                _LOG.warning("%s", message)

        chunks = self._chunks(None if is_training else layout, labelled, warn)
        return Converter(layout, self._options, warn).run(self._shown_as, chunks, labelled=labelled)


def checked(options: ReaderOptions) -> ReaderOptions:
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

"""Rows that a Python program holds, passed to the readers of files so that both give one answer."""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from input_fns.errors import DataError
from input_fns.sources import (
    LabelledData,
    check_column_types,
    check_options,
    column_forms,
    corpus,
    forms,
    frames,
    graph,
    observations,
)
from input_fns.sources.frames import plain
from input_fns.sources.names import shown
from input_fns.sources.row_matcher import RowMatcher
from input_fns.sources.source import Column, ColumnSpec, Layout, Part, ReaderOptions, Rows, Source
from input_fns.sources.spaces import OBSERVATION
from input_fns.sources.stream import Warn, batched, digest_of
from input_fns.sources.tables import limits, numbers, records
from input_fns.sources.tables.chunk import Chunk, typed_chunks
from input_fns.sources.tables.source import TableSource, checked
from input_fns.sources.tagged import rows as tagged_rows
from input_fns.sources.tagged.raw_text import tokens_as_trained
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import TaggedSource

_TENSOR_ROWS = 256


class InMemory(Source):
    """A list or other iterable of rows, or a table of Arrow, pandas or Polars.

    Rows with labels are dicts, and are read as JSON Lines are; a table is read as Parquet is.
    `aliases` are further names for the layout's columns, such as those of an export's inputs.
    Messages call the rows by `name`, and count them from 0.
    """

    description = "rows in memory"

    def __init__(
        self,
        rows: Any,
        aliases: Mapping[str, str],
        options: ReaderOptions | None = None,
        name: str = "predict",
    ) -> None:
        self.name, self._aliases = name, aliases
        self._columns = frames.columns_of(rows) if frames.is_table(rows) else None
        self._rows = _iterable(rows, name) if self._columns is None else rows
        self._options = options = checked(options or ReaderOptions())
        self._table = TableSource(name, name, self._chunks, self.fingerprint, options)
        self._tagged = TaggedSource(name, name, self._sentences, self.fingerprint, options)

    @classmethod
    def to_learn_from(cls, rows: Any, options: ReaderOptions, name: str) -> "InMemory":
        """For data that is read several times. Bare strings are the lines of a plain text."""
        if frames.is_table(rows):
            return cls(frames.to_arrow(frames.columns_of(rows), name), {}, options, name)
        if isinstance(rows, bytes | Mapping | set) or not np.iterable(rows):
            raise DataError(
                f"{name} is a {type(rows).__name__}, but must be a path, a DataFrame, an Arrow "
                "table or a list of dicts"
            )
        rows = list(rows)
        if rows and all(isinstance(row, str | os.PathLike) for row in rows):
            if all(map(os.path.isfile, rows)):
                raise DataError(f"{name} is a list of files; name their folder, or a glob")
            rows = [{options.text_column or corpus.TEXT: str(row)} for row in rows]
        return cls(rows, {}, options, name)

    def form(self) -> forms.FormFinding:
        return column_forms.of_table(self._table, table="")

    def opened(self, wanted: ColumnSpec, part: Part = "train") -> LabelledData:
        """As `open_labelled` gives a file."""
        if OBSERVATION in wanted.kinds:
            raise DataError(f"{self.name}: an agent needs an environment, such as gym:CartPole-v1")
        if {"image", "tensor"} & set(wanted.kinds):
            raise self._needs_files()
        check_options(self._options, wanted)
        check_column_types(self._options, wanted)
        source: Source = self
        if wanted.label_kind is None:
            parts = (self.name, self.name, self._texts, self.fingerprint, self._options)
            source = corpus.CorpusSource(*parts)
        if self._options.split_column or graph.KIND in wanted.kinds:
            is_table = wanted.label_kind and "tokens" not in wanted.kinds
            source = graph.as_wanted(
                self._table if is_table else source, self._options, wanted, part
            )
        return LabelledData(f"{self.name} in memory", source, self._options, source.fingerprint())

    def fingerprint(self) -> str:
        if self._columns is not None:
            return frames.digest(frames.to_arrow(self._columns, self.name))
        self._keep_rows()
        return digest_of(
            "".join(digest_of(json.dumps(frames.record(*row))) for row in self._named())
        )

    def survey(self, wanted: ColumnSpec) -> Layout:
        if wanted.label_kind is None or {"image", "tensor"} & set(wanted.kinds):
            raise self._needs_files()
        self._keep_rows()
        return (self._tagged if "tokens" in wanted.kinds else self._table).survey(wanted)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        if layout.spaces:
            return observations.in_memory(self._named(), layout.spaces.observation)
        first = layout.inputs[0]
        if first.kind not in ("image", "tensor"):
            source = self._tagged if first.kind == "tokens" else self._table
            return source.read(layout, labelled=labelled)
        if labelled:
            raise self._needs_files()
        if first.kind == "image":
            from input_fns.sources.images import in_memory  # which imports Pillow

            return in_memory.read(self._named(), first)
        return (
            Rows({c.name: np.stack([_tensor(*row, c) for row in block]) for c in layout.inputs})
            for block in batched(self._named(), _TENSOR_ROWS)
        )

    def _needs_files(self) -> DataError:
        cause = "rows in memory can be learnt from only as a table, as text or as tagged tokens"
        advice = "save other data to files, such as a CSV file of images' paths, and name those"
        return DataError(f"{self.name}: {cause}; {advice}")

    def _keep_rows(self) -> None:
        if self._columns is None:
            self._rows = list(self._rows)  # a generator would not last for a second pass

    def _each(self) -> Iterable[Any]:
        return _iterable(self._rows, self.name)

    def _where(self, index: int) -> str:
        return f"{self.name}, row {index}"

    def _named(self) -> Iterator[tuple[str, Any]]:
        return ((self._where(index), row) for index, row in enumerate(self._each()))

    def _chunks(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
        matcher = RowMatcher(trained, self._aliases) if trained and not labelled else None
        convert = matcher.record if matcher else frames.record
        mark = self._options.decimal or ("." if matcher else None)
        taken = matcher.exact_columns(self._columns) if matcher else self._columns
        if taken is not None:
            table = frames.to_arrow(taken, self.name)
            for chunk in typed_chunks(self.name, table.to_batches(), None):
                mark = mark or numbers.decimal_mark(chunk.columns.values())
                chunk = dataclasses.replace(chunk, places=chunk.places - 1, decimal=mark)
                if matcher:
                    matcher.check_table(chunk)
                yield chunk
            return
        converted = ((at, convert(self._where(at), row)) for at, row in enumerate(self._each()))
        for block in batched(converted, limits.SPARSE_ROWS):
            places, rows = zip(*block, strict=True)
            columns = records.to_columns(rows, [self._where(at) for at in places])
            mark = mark or numbers.decimal_mark(columns.values())
            chunk = Chunk(self.name, columns, np.array(places), "row", sparse=True, decimal=mark)
            if matcher:
                matcher.check_numbers(chunk)
            yield chunk

    def _texts(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Rows]:
        typed = self._options.text_column or (trained and trained.style.text_column)
        for chunk in self._chunks(None, True, warn):
            only = chunk.names.all if len(chunk.columns) == 1 and not typed else []
            if (name := chunk.names.find(typed or corpus.TEXT, *only)) is None:
                raise chunk.names.error(self.name, typed or corpus.TEXT, "text_column")
            yield corpus.as_rows(chunk.strings(name).to_pylist())

    def _sentences(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Sentence]:
        request = tagged_rows.in_memory(self.name, self._options, trained, labelled, warn)
        return tagged_rows.sentences(request, self._tagged_rows(trained))

    def _tagged_rows(self, trained: Layout | None) -> Iterator[tagged_rows.Row]:
        """A row is a list of tokens, a string with spaces between them, or a dict of columns."""
        words = others = 0
        for index, given in enumerate(self._each()):
            where = self._where(index)
            row = frames.record(where, given) if hasattr(given, "items") else plain(given, where)
            is_word = isinstance(row, str) and len(row.split()) == 1
            words, others = words + is_word, others + (not is_word)
            named = row if isinstance(row, dict) else {"tokens": _tokens(where, row, trained)}
            named = {self._aliases.get(name, name): value for name, value in named.items()}
            yield tagged_rows.Row(f"row {index}", named)
        if words > 1 and not others:
            raise DataError(
                f"{self.name} takes a list of sentences, and got single words; for one sentence, "
                f"write {self.name}([tokens])"
            )


def _iterable(rows: Any, name: str) -> Iterable[Any]:
    if isinstance(rows, pa.Table | pa.RecordBatch):
        rows = pa.table(list(map(frames.readable, rows.columns)), rows.schema.names)
    for method in ("to_pylist", "to_dicts"):  # Arrow, Polars
        if hasattr(rows, method):
            return list(getattr(rows, method)())
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):  # pandas
        return list(rows.to_dict("records"))
    if isinstance(rows, str | bytes | bytearray | Mapping | set) or not np.iterable(rows):
        raise DataError(
            f"{name} takes a list of rows, and got one {type(rows).__name__}; for a single row, "
            f"write {name}([row])"
        )
    return rows


def _tokens(where: str, row: Any, trained: Layout | None) -> list[str]:
    tokens = tokens_as_trained(row, trained) if isinstance(row, str) else [] if row is None else row
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        cause = "must be a list of strings, or a dict with 'tokens'"
        raise DataError(f"{where}: is {shown(row)}, but {cause}")
    return tokens


def _tensor(where: str, row: Any, wanted: Column) -> np.ndarray:
    if not isinstance(row, Mapping) or wanted.name not in row:
        raise DataError(f"{where}: must be a dict with the feature {wanted.name!r}")
    try:
        given = np.asarray(row[wanted.name])
    except ValueError:  # lists of unequal length
        given = np.asarray(None)
    dtype = tf.as_dtype(wanted.dtype)
    kinds = "SU" if dtype == tf.string else "biuf" if dtype.is_floating else "biu"
    if given.dtype.kind not in kinds or given.shape != wanted.shape:
        raise DataError(
            f"{where}: {wanted.name!r} must be {dtype.name} of shape {list(wanted.shape)}"
        )
    # Not from `given`, since NumPy's own string types drop zero bytes at the end.
    return np.asarray(row[wanted.name], dtype.as_numpy_dtype)

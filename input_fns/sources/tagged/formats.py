"""Tells a file's format, and reads it."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.source import Layout, ReaderOptions, Source
from input_fns.sources.tables import discovery, formats, table
from input_fns.sources.tables.chunk import Request
from input_fns.sources.tables.names import shown
from input_fns.sources.tagged import conll, conllu, lines, lists, schemes
from input_fns.sources.tagged.dialect import sample
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import Tagged

_FORMATS = ("conll", "conllu", "jsonl", "parquet", "text")
_HEAD_LINES = 1000

_log = logging.getLogger(__name__)


def open_files(spec: str, options: ReaderOptions) -> Source:
    format_ = options.format and options.format.lower()
    if format_ and format_ not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise DataError(f"--format is {shown(format_)}, but a tagger reads {known}")
    options = table.checked(dataclasses.replace(options, format=None))
    found = discovery.find(spec, _log.warning)

    def sentences(
        trained: Layout | None, labelled: bool, warn: Callable[[str], None]
    ) -> Iterator[Sentence]:
        for file in found:
            yield from _read(
                Request(file.path, file.name, options, trained, labelled, warn), format_
            )

    def fingerprint() -> str:
        return files.digest(file.path for file in found)

    where = "stdin" if spec == "-" else spec
    return Tagged(discovery.short_name(spec), where, sentences, fingerprint, options)


def _read(request: Request, format_: str | None) -> Iterator[Sentence]:
    as_table = formats.detect(request)  # which refuses archives, images and the like
    format_ = format_ or (as_table if as_table in _FORMATS and as_table != "text" else None)
    if format_ in ("jsonl", "parquet"):
        return lists.read(formats.READERS[format_](request))
    filled = (line for _, line in lines.numbered(request) if line.strip())
    head = list(itertools.islice(filled, _HEAD_LINES))
    if head and head[0].startswith("#FORMAT=WebAnno"):
        raise DataError(f"{request.name}: is WebAnno TSV, which is not read; export it as CoNLL")
    if format_ == "conllu" or (not format_ and conllu.matches(head)):
        return conllu.read(request)
    if format_ == "text" or not (format_ or request.labelled or _has_columns(request, head)):
        if request.labelled:
            raise DataError(f"{request.name}: plain text has no tags; leave out --format=text")
        return lines.read(request)
    return conll.read(request, head)


def _has_columns(request: Request, head: Sequence[str]) -> bool:
    """Whether lines to be tagged are tokens with their columns, and not whole sentences."""
    dialect, rows = sample(request, head)
    filled = [line for line in head if not line.startswith(("#", "-DOCSTART-"))]
    if dialect.delimiter or request.options.column_names:
        return True
    if len(rows) < 0.9 * len(filled) or not rows:
        return False
    layout = request.trained
    assert layout is not None
    names = conll.names_as_trained(layout, dialect.width, labelled=False)
    if dialect.width == 1 or names is None:
        return dialect.width == 1 or dialect.span_column is not None
    usual = {one.name: one.usual_values for one in layout.inputs if one.usual_values}
    usual[layout.label_column] = tuple(layout.label_counts)
    known = [
        cell in usual[name] or (name == layout.label_column and schemes.fits(cell))
        for row in rows
        for name, cell in zip(names, row, strict=True)
        if name in usual
    ]
    return 2 * sum(known) > len(known) if known else len(rows) > 20

"""Finds the form of a user's data from its start, so that a model can be chosen for it."""

import contextlib
import logging
import os
from collections.abc import Iterator

from input_fns.errors import DataError
from input_fns.sources import STDIN, column_forms, open_labelled
from input_fns.sources.corpus import ALSO_TEXT
from input_fns.sources.forms import CORPUS, TAGGED, FormFinding, names_a_label, of_images
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ColumnSpec, ReaderOptions, another_model
from input_fns.sources.tables import decoding, dialect, discovery, formats, header
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import TableSource, checked, open_table
from input_fns.sources.tagged.detection import has_tagged_lines
from input_fns.sources.tagged.source import TaggedSource


def detect(spec: str, options: ReaderOptions) -> FormFinding:
    """A fault that would stop any reader is raised. Others are left for the right one to name."""
    if spec.startswith("tfds:"):
        from input_fns.sources.tfds import detection  # TFDS is slow to import

        return detection.detect(spec, options)
    if found := of_images(spec):
        return found
    if not spec.startswith("sample:"):
        with _unheard():
            return _of_files(spec, options)
    sample = open_sample(spec, options, "train")
    if isinstance(sample, TableSource):
        return column_forms.of_table(sample)
    return TAGGED if isinstance(sample, TaggedSource) else CORPUS


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    """The reader that trains will say which files it leaves out."""
    logger = logging.getLogger(discovery.__name__)

    def refuse(_: logging.LogRecord) -> bool:
        return False

    logger.addFilter(refuse)
    try:
        yield
    finally:
        logger.removeFilter(refuse)


def _of_files(spec: str, options: ReaderOptions) -> FormFinding:
    if spec == STDIN:
        open_labelled(spec, options, ColumnSpec(()), "train")  # which refuses it
    if os.path.exists(spec) and not (os.path.isfile(spec) or os.path.isdir(spec)):
        raise DataError(f"{spec}: can be read only once, so no model can be chosen; name a --model")
    format_ = (options.format or "").lower()
    if format_ in ("conll", "conllu"):
        return TAGGED
    if format_ == "text":
        return CORPUS
    request = _first_file(spec, checked(options))
    if formats.detect(request) == "csv":
        if has_tagged_lines(request):
            return TAGGED
        if not _has_columns(request):
            return CORPUS
    folder = None if os.path.isdir(spec) else os.path.dirname(os.path.expanduser(spec))
    return column_forms.of_table(open_table(spec, options), folder)


def _first_file(spec: str, options: ReaderOptions) -> ReadRequest:
    try:
        found = DataFiles(spec, options, another_model)
    except DataError:
        found = DataFiles(spec, options, another_model, ALSO_TEXT)
    requests = list(found.requests(None, True, lambda _: None))
    filled = (one for one in requests if next(decoding.raw_pieces(one, 64), b""))
    return next(filled, requests[0])


def _has_columns(request: ReadRequest) -> bool:
    options = request.options
    if request.suffix in (".csv", ".tsv") or options.format or options.delimiter:
        return True
    if options.column_names or options.text_column or names_a_label(options):
        return True
    known = header.known_names(request)
    table = dialect.detect(request, decoding.head(request), known)
    if table.width > 1 and table.regularity > 0.9 and len(table.rows) > 1:
        return True
    return any(len(row.cells) > 1 and dialect.matches(row, known) for row in table.rows[:1])

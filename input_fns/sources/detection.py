"""Finds the form of a user's data from its start, so that a model can be chosen for it."""

import contextlib
import itertools
import logging
import os
from collections.abc import Iterator

from input_fns.errors import DataError
from input_fns.sources import STDIN, column_forms, open_labelled
from input_fns.sources.corpus import ALSO_TEXT
from input_fns.sources.forms import CORPUS, TAGGED, FormFinding, names_a_label, of_images
from input_fns.sources.names import LABEL_NAMES, NameIndex
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ColumnSpec, ReaderOptions, another_model
from input_fns.sources.tables import decoding, dialect, discovery, formats, header
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import TableSource, checked, open_table
from input_fns.sources.tagged import conll, roles
from input_fns.sources.tagged.source import TaggedSource

_HEAD_LINES = 1000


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
        if _has_tagged_lines(request):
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


def _has_tagged_lines(request: ReadRequest) -> bool:
    """One token a line with its tag, in sentences that end at blank lines or are numbered."""
    if request.suffix in (".conll", ".conllu", ".iob", ".bio"):
        return True
    if len(request.options.delimiter or "") > 1 and request.options.delimiter not in ("tab", "\\t"):
        return False
    lines = [line for _, line in itertools.islice(conll.numbered_lines(request), _HEAD_LINES)]
    filled = list(filter(_is_filled, lines))
    style, rows = conll.sample(request, filled)
    words = [row for row in rows if " " not in "".join(row)]
    expected = sum(not line.startswith(("#", "-DOCSTART-")) for line in filled)
    if style.width < 2 or len(words) < max(2, 0.9 * expected - 1):
        return False
    names = NameIndex(rows[0])
    if names.find(*LABEL_NAMES) and not names.find(*roles.TOKEN_NAMES):
        return False  # the header of a table
    if names.find(*conll.SENTENCE_NAMES) and names.find(*roles.TAG_NAMES):
        return names.find(*roles.TOKEN_NAMES) is not None
    sentences = sum(is_filled for is_filled, _ in itertools.groupby(lines, _is_filled))
    if style.span_column is not None or (style.delimiter == "\t" and conll.is_conllu(filled)):
        return sentences > 1 and len(rows) > 1.2 * sentences
    # Tags that mark no spans look like any labels, and a table may have a few blank lines.
    is_numeric = 2 * sum(dialect.is_number(row[-2]) for row in rows) > len(rows)
    has_sentences = sentences > 2 and 2 < len(rows) / sentences < 60
    has_tags = 2 * len({row[-1] for row in rows}) < len(rows)
    return has_sentences and has_tags and not is_numeric and request.suffix != ".csv"


def _is_filled(line: str) -> bool:
    return bool(line.strip(" \t,;"))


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

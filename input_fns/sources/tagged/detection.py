"""Tells tagged text from other data, so that a model can be chosen for it."""

import itertools

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, NameIndex
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import cells, dialect
from input_fns.sources.tables.chunk import Chunk, ReadRequest
from input_fns.sources.tagged import conll, roles
from input_fns.sources.tagged.sentence import from_chunks

_HEAD_LINES = 1000


def has_tagged_lines(request: ReadRequest) -> bool:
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


def has_tagged_rows(chunk: Chunk, options: ReaderOptions) -> bool:
    """Whether nearly every row has a list of tokens, and as many tags."""
    texts = (one for one in chunk.columns.values() if cells.is_list(one.type))
    if all(cells.as_strings(one) is None for one in texts) or options.task:
        return False
    sentences = [one for one in from_chunks([chunk]) if len(one.columns) > 1]
    try:
        found = roles.in_training(sentences[0], options)
    except (DataError, IndexError):
        return False
    pairs = [
        [one.columns.get(str(n), ()) for n in (found.inputs[0], found.tags)] for one in sentences
    ]
    return sum(len(tokens) == len(tags) for tokens, tags in pairs) > 0.8 * len(chunk)

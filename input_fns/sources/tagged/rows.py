"""The rows of a table, of JSON or in memory, as sentences."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from input_fns.errors import DataError
from input_fns.sources import frames
from input_fns.sources.names import NameIndex, flag, normalise, shown
from input_fns.sources.source import ANY_COLUMNS, Layout, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables.chunk import Chunk, ReadRequest
from input_fns.sources.tagged import (
    annotations,
    cell_values,
    offsets,
    raw_text,
    roles,
    schemes,
    token_rows,
)
from input_fns.sources.tagged.row_form import FirstRows, RowForm
from input_fns.sources.tagged.sentence import Flaws, Sentence, as_text, is_flat

HEAD_ROWS = 300
MOST_COLUMNS = 100  # a wider table is no tagged text, and would be slow to search


class Row(NamedTuple):
    place: str  # such as "line 7"
    cells: dict[str, Any]


def of_chunks(chunks: Iterable[Chunk]) -> Iterator[Row]:
    for chunk in chunks:
        columns = list(map(frames.to_list, chunk.columns.values()))
        for place, *cells in zip(chunk.places.tolist(), *columns, strict=True):
            yield Row(f"{chunk.unit} {place}", dict(zip(chunk.columns, cells, strict=True)))


def in_memory(
    name: str, options: ReaderOptions, trained: Layout | None, labelled: bool, warn: Warn
) -> ReadRequest:
    """The request for rows that come from no file."""
    return ReadRequest("", name, b"", options, trained, labelled, warn, ANY_COLUMNS)


def sentences(request: ReadRequest, rows: Iterable[Row]) -> Iterator[Sentence]:
    rows = iter(rows)
    if not (head := list(itertools.islice(rows, HEAD_ROWS))):
        return
    if len(head) == 1 and request.edition > 1 and _holds_columns(head[0].cells):
        place, columns = head[0]
        cells = (
            dict(zip(columns, one, strict=True)) for one in zip(*columns.values(), strict=True)
        )
        rows = (Row(f"{place}, item {number}", one) for number, one in enumerate(cells, 1))
        head = list(itertools.islice(rows, HEAD_ROWS))
    every = itertools.chain(head, rows)
    if tokens_of_rows(request, head) and (request.labelled or are_grouped(head)):
        yield from _of_tokens(request, head, every)
        return
    reader = _SentenceReader(request, FirstRows([row.cells for row in head], request).form())
    yield from filter(None, map(reader.sentence, every))
    reader.flaws.report(request.warn)


def _holds_columns(cells: dict[str, Any]) -> bool:
    """Whether a file's only object is a table, as `to_dict` gives it, and not one sentence."""
    lengths = {len(one) if isinstance(one, list) else 0 for one in cells.values()}
    if not (name := NameIndex(cells).find(*roles.TOKEN_NAMES)) or len(lengths) > 1 or 0 in lengths:
        return False
    are_whole = (
        isinstance(one, list) or (isinstance(one, str) and " " in one) for one in cells[name]
    )
    return cell_values.mostly(are_whole) or bool(token_rows.sentence_columns(cells))


def as_columns(head: Sequence[Row]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for row in head for name in row.cells)
    return {name: [as_text(row.cells.get(name)).strip() for row in head] for name in names}


def tokens_of_rows(request: ReadRequest, head: Sequence[Row]) -> str | None:
    """The column that has one token in each row, if there is one."""
    filled = cell_values.filled_by_column([row.cells for row in head])
    if any(map(cell_values.are_lists, filled.values())):
        return None
    columns, trained = as_columns(head), request.trained
    usual = [*([trained.inputs[0].name] if trained else []), *roles.TOKEN_NAMES]
    flagged = request.options.text_column
    name = roles.find(list(columns), flagged) if flagged else NameIndex(columns).find(*usual)
    if not name or 2 * sum(len(cell.split()) > 1 for cell in columns[name]) > len(head):
        return None
    if request.edition > 1 and _has_joined_tags(columns, name):
        return None
    # A text in Chinese has no spaces either.
    is_for_tokens = request.labelled or request.trained_style.header
    return name if is_for_tokens or normalise(name) in roles.WORD_NAMES else None


def _has_joined_tags(columns: dict[str, list[str]], text: str) -> bool:
    """Texts of one word are sentences if others have a tag for each word, or for each character."""
    for name in () if token_rows.sentence_columns(columns) else columns.keys() - {text}:
        pairs = zip(columns[text], map(str.split, columns[name]), strict=True)
        joined = [tags for one, tags in pairs if 1 < len(tags) in (len(one.split()), len(one))]
        if schemes.marks_spans([tag for tags in joined for tag in tags], schemes.STANDARD):
            return True
    return False


def are_grouped(head: Sequence[Row]) -> bool:
    """Whether a sentence column shows that several rows make one sentence."""
    columns = as_columns(head)
    keys = [columns[name] for name in token_rows.sentence_columns(columns)]
    return any(len(set(one)) < len(one) for one in keys)


def _of_tokens(
    request: ReadRequest, head: Sequence[Row], rows: Iterable[Row]
) -> Iterator[Sentence]:
    columns = as_columns(head)
    first = list(map(list, zip(*columns.values(), strict=True)))
    gatherer = token_rows.Gatherer(request, list(columns), first, blocks=1)
    for place, cells in rows:
        if ended := gatherer.add(place, [as_text(cells.get(name)).strip(" ") for name in columns]):
            yield ended
    yield from filter(None, [gatherer.end()])


class _SentenceReader:
    """Of rows that hold a sentence each: as lists, joined by spaces, or as a text with spans."""

    def __init__(self, request: ReadRequest, form: RowForm) -> None:
        self._request, self._form = request, form
        self.flaws = Flaws()
        self._aligner = offsets.Aligner(self.flaws)
        if form.spans[1:] and not (request.trained or request.options.label_column):
            request.warn(
                f"{request.name}: learning the spans in {shown(form.tags)}, but "
                f"{shown(form.spans[1])} has spans too; for those, pass "
                f"{flag('label_column', form.spans[1])}"
            )

    def sentence(self, row: Row) -> Sentence | None:
        form, cells = self._form, cell_values.unpacked(row.cells, self._form.texts)
        columns = {
            name: cell_values.words(one) or [] for name, one in cells.items() if is_flat(one)
        }
        if (tokens := self._tokens(cells)) is not None:
            columns[str(form.tokens)] = tokens
            for name in form.joined:
                columns[name] = cell_values.split(as_text(cells.get(name)), len(tokens))
        facts = {n: as_text(one) for n, one in row.cells.items() if not isinstance(one, list)}
        found = Sentence(
            self._request.name,
            row.place,
            "lists",
            columns,
            facts,
            form.header,
            form.tokens,
            form.tags,
        )
        return self._with_spans(found, cells) if form.spans else found

    def _tokens(self, cells: dict[str, Any]) -> list[str] | None:
        form, request = self._form, self._request
        given = cells.get(str(form.tokens))
        tokens = cell_values.words(given)
        if tokens is None and form.text is None and not isinstance(given, str):
            return None
        text = as_text(given if isinstance(given, str) else cells.get(str(form.text)))
        if form.spans:
            return (tokens and raw_text.placed(tokens, text)) or raw_text.words_and_punctuation(
                text
            )
        if request.labelled:
            return text.split() if tokens is None else tokens
        if tokens is None:
            return raw_text.tokens_as_trained(text, request.trained)
        return (raw_text.has_offsets(request.trained) and raw_text.placed(tokens, text)) or tokens

    def _with_spans(self, sentence: Sentence, cells: dict[str, Any]) -> Sentence | None:
        name, where = str(self._form.tags), f"{sentence.file}, {sentence.place}"
        tokens = sentence.columns[str(self._form.tokens)]
        assert isinstance(tokens, raw_text.PlacedTokens)
        try:
            spans = annotations.of_cell(cells.get(name))
        except ValueError as error:
            raise DataError(
                f"{where}: {shown(name)} holds {shown(error.args[0])}, but a span must be like "
                '[0, 3, "PER"] or {"start": 0, "end": 3, "label": "PER"}; correct it'
            ) from None
        if spans is None or (self._form.is_label_studio and not cells.get(name)):
            self.flaws.add("skipped", f"{where}: has not been annotated, so it is left out")
            return None
        given = cells.get(str(self._form.tokens))
        if not is_flat(given) and cell_values.words(given) == tokens:
            spans = [offsets.of_its_tokens(span, tokens) for span in spans]
        asked = (*self._request.options.column_types, *self._form.joined)
        columns = {one: values for one, values in sentence.columns.items() if one in asked}
        columns |= {str(self._form.tokens): tokens, name: self._aligner.tags(where, tokens, spans)}
        return dataclasses.replace(sentence, format="offsets", columns=columns)

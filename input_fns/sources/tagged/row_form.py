"""Which columns hold the tokens and the tags, judged by the first rows of whole sentences."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from input_fns.sources.names import LABEL_NAMES, NameIndex, normalise
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import annotations, roles, schemes
from input_fns.sources.tagged.cell_values import (
    are_lists,
    filled_by_column,
    mostly,
    parsed,
    split,
    unpacked,
    words,
)
from input_fns.sources.tagged.raw_text import has_offsets
from input_fns.sources.tagged.sentence import is_flat

_TEXT_NAMES = ("text", "sentence", "content", "data", "source_text", "utterance", "document")
_UNREVIEWED = ("predictions", "drafts")  # in Label Studio


@dataclasses.dataclass(frozen=True)
class RowForm:
    texts: frozenset[str]  # the columns of strings that spell out no list
    header: tuple[str, ...]
    tokens: str | None = None  # a column of lists, or the same as `text`
    text: str | None = None
    tags: str | None = None
    joined: tuple[str, ...] = ()  # texts that hold a value for each token
    spans: tuple[str, ...] = ()  # if the tags come from offsets: `tags`, then any others like it
    is_label_studio: bool = False


class FirstRows:
    def __init__(self, rows: Sequence[Mapping[str, Any]], request: ReadRequest) -> None:
        self._request, self._options, self._trained = request, request.options, request.trained
        given = filled_by_column(rows)
        self._texts = [name for name, cells in given.items() if mostly(map(_is_text, cells))]
        self._rows = [unpacked(row, frozenset(self._texts)) for row in rows]
        self._columns = filled_by_column(self._rows)
        self._lists = [
            name
            for name, cells in self._columns.items()
            if mostly(words(one) is not None for one in cells)
            and (is_flat(cells[0]) or normalise(name) in roles.WORD_NAMES)
        ]
        # Where a file has real lists, a number in a flag counts only those.
        real = [name for name, cells in given.items() if any(map(is_flat, cells))]
        self._header = () if len(real) > 1 else tuple(self._columns)
        self._numbered = self._header or real

    def form(self) -> RowForm:
        candidates = self._token_columns()
        tokens = candidates[0] if candidates else None
        text = tokens if tokens in self._texts else next(iter(self._named(self._texts)), None)
        form = RowForm(frozenset(self._texts), self._header, tokens, text)
        forms = (self._with_tags(form, name) for name in candidates)
        if self._request.labelled and (found := next(filter(None, forms), None)):
            return found
        # Whatever is amiss is then named for the first row that has it.
        tags = self._named_tags(self._texts) if self._request.labelled else None
        is_sure = self._options.text_column or self._named(candidates) or len(self._columns) == 1
        tokens, text = (tokens, text) if is_sure else (None, None)
        joined = [name for name in self._texts if name in (tags, *self._further_inputs())]
        return dataclasses.replace(form, tokens=tokens, text=text, joined=tuple(joined))

    def is_surely_tagged(self, form: RowForm) -> bool:
        """Whether these rows can hardly be other data, such as pairs of texts or of vectors."""
        tokens, tags = form.tokens, form.tags
        if tokens is None or tags is None:
            return False
        others = (name for name, cells in self._columns.items() if cells and name != tags)
        has_label = NameIndex(others).find(*LABEL_NAMES)
        if form.spans:
            labels = [span.label for span in self._spans(tags)]
            is_named = normalise(tags) in annotations.SPAN_NAMES
            return bool(labels) and (is_named or not labels[0].isdecimal()) and not has_label
        values = self._aligned(tokens, tags)
        if len(values) <= 0.8 * len(self._lengths(tokens)) or 2 * len(values) < len(self._rows):
            return False
        if tokens in self._lists and tags in self._lists and self._named([tokens]):
            return not all(value.isdecimal() for value in self._distinct(tokens))
        if has_label:
            return False
        if max(map(len, values)) > 1 and schemes.marks_spans([v for one in values for v in one]):
            return True
        has_few = len(self._distinct(tags)) < 0.8 * len(self._distinct(tokens))
        has_words = 2 * sum(map(str.isalpha, self._distinct(tokens))) > len(self._distinct(tokens))
        return has_few and has_words and len(set(map(len, values))) > 1

    def _aligned(self, tokens: str, name: str) -> list[list[str]]:
        """A column's values in each sentence that has one for each of its tokens."""
        pairs = ((self._values(row, name, count), count) for row, count in self._lengths(tokens))
        return [values for values, count in pairs if len(values) == count]

    def _lengths(self, tokens: str) -> list[tuple[dict[str, Any], int]]:
        """Sentences of one token tell nothing, unless there are no others."""
        counted = [(row, len(self._values(row, tokens, 0))) for row in self._rows]
        return [one for one in counted if one[1] > 1] or [one for one in counted if one[1]]

    def _spans(self, name: str) -> list[annotations.Annotation]:
        found: list[annotations.Annotation] = []
        for cell in self._columns[name]:
            with contextlib.suppress(ValueError):
                found += annotations.of_cell(cell) or ()
        return found

    def _values(self, row: Mapping[str, Any], name: str, count: int) -> list[str]:
        value = row.get(name)
        return split(value, count) if isinstance(value, str) else words(value) or []

    def _flagged(self, flag: str) -> str | None:
        if not (name := getattr(self._options, flag)):
            return None
        if found := NameIndex(self._columns).find(name) or roles.find(self._numbered, name):
            return found
        raise NameIndex(self._columns).error(self._request.name, name, flag)

    def _named(self, names: Sequence[str]) -> list[str]:
        """The one with the likeliest name for tokens, which may be nested, as data.text is."""
        trained = [self._trained.inputs[0].name] if self._trained else []
        usual = (*trained, *roles.WORD_NAMES, *_TEXT_NAMES)
        inner = {name.rpartition(".")[2]: name for name in reversed(names)}
        found = NameIndex(names).find(*usual) or inner.get(NameIndex(inner).find(*usual) or "?")
        return [found] if found else []

    def _named_tags(self, names: Sequence[str]) -> str | None:
        trained = [self._trained.label_column] if self._trained else []
        if flagged := self._flagged("label_column"):
            return flagged if flagged in names else None
        return NameIndex(names).find(*trained, *roles.SURE_TAG_NAMES)

    def _further_inputs(self) -> list[str | None]:
        trained = [column.name for column in self._trained.inputs[1:]] if self._trained else []
        return [roles.find(self._header, name) for name in (*self._options.column_types, *trained)]

    def _token_columns(self) -> list[str]:
        """The likeliest first."""
        if flagged := self._flagged("text_column"):
            return [flagged]
        if named := self._named(self._lists):
            return named
        named = self._named(self._texts)
        others = [
            name
            for name in (*self._lists, *([] if named else self._texts))
            if normalise(name) not in roles.TAG_NAMES and name != self._options.label_column
        ]
        return [*named, *sorted(others, key=lambda name: -len(self._distinct(name)))[:3]]

    def _distinct(self, name: str) -> set[str]:
        return {value for row in self._rows for value in self._values(row, name, 0)}

    def _with_tags(self, form: RowForm, tokens: str) -> RowForm | None:
        rows = len(self._lengths(tokens))
        others = [name for name in (*self._lists, *self._texts) if name not in (tokens, form.text)]
        values = {name: self._aligned(tokens, name) for name in others}
        aligned = [name for name in others if 2 * len(values[name]) > rows]
        text = tokens if tokens in self._texts else form.text
        spans = self._span_columns(tokens) if text else []
        marked = [n for n in aligned if schemes.marks_spans([v for one in values[n] for v in one])]
        tags = self._named_tags([*aligned, *spans])
        if not tags and not self._options.label_column:
            usual = filter(None, [NameIndex(aligned).find(*roles.TAG_NAMES)])
            tags = next(iter([*marked[::-1], *spans, *usual, *aligned[::-1]]), None)
        if tags is None:
            return None
        wanted = aligned if tags in self._texts else self._further_inputs()
        joined = tuple(name for name in self._texts if name in wanted)
        form = dataclasses.replace(form, tokens=tokens, text=text, tags=tags, joined=joined)
        if tags not in spans:
            return form
        rivals = [name for name in spans if name not in (tags, *_UNREVIEWED) and self._spans(name)]
        is_studio = any(map(annotations.is_label_studio, self._columns[tags]))
        return dataclasses.replace(form, spans=(tags, *rivals), is_label_studio=is_studio)

    def _span_columns(self, tokens: str) -> list[str]:
        """The likeliest first. One with the usual name may have no spans yet, or faulty ones."""
        nested = [
            name for name in self._columns if name not in (*self._lists, *self._texts, tokens)
        ]
        filled = [name for name in nested if self._spans(name)]
        is_settled = not self._trained and set(filled) - set(_UNREVIEWED)
        may_be_empty = not self._lists[1:] and (not self._trained or has_offsets(self._trained))
        usual = [
            name
            for wanted in annotations.SPAN_NAMES
            for name in nested
            if normalise(name).rpartition(".")[2] == wanted
            and (name in filled or not is_settled)
            and (are_lists(cells) if (cells := self._columns[name]) else may_be_empty)
        ]
        return sorted(dict.fromkeys([*usual, *filled]), key=lambda name: name in _UNREVIEWED)


def _is_text(cell: Any) -> bool:
    return isinstance(parsed(cell), str | bytes)

"""Sentences as a `Source`, from anywhere or from files in any of the formats."""

import collections
import dataclasses
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources import unseen_labels
from input_fns.sources.names import NameIndex, counted, listed, shown
from input_fns.sources.source import (
    ColumnSpec,
    Layout,
    Part,
    ReaderOptions,
    Rows,
    Source,
)
from input_fns.sources.stream import StreamSource, Warn, warn_once
from input_fns.sources.tables import formats
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import checked
from input_fns.sources.tagged import conll, roles, schemes
from input_fns.sources.tagged.roles import Roles
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence, from_chunks
from input_fns.sources.tagged.survey import TagSurvey
from input_fns.sources.tagged.tag_set import TagSet

_Example = tuple[list[list[str]], list[str], str | None]  # inputs, tags and id

# A block is padded to its longest sentence for a request, and this bounds that.
_MOST_PADDED_TOKENS = 1 << 14
_FORMATS = ("conll", "conllu", "jsonl", "parquet", "text")
_HEAD_LINES = 1000


class TaggedSource(StreamSource[Sentence]):
    def survey(self, wanted: ColumnSpec) -> Layout:
        if "tokens" not in wanted.kinds:
            models = wanted.models_for("tokens")
            raise DataError(f"{self._where}: holds tagged sentences; it is for {models}")
        warnings: list[str] = []
        sentences = iter(self._stream(None, True, warnings.append))
        if (first := next(sentences, None)) is None:
            raise DataError(f"{self._where}: has no sentences; check that it is the right file")
        found = roles.in_training(first, self.options)
        survey = TagSurvey(self._where, first, found, self.options)
        for sentence in itertools.chain([first], sentences):
            survey.add(sentence, *self._example(sentence, found, self.options.id_column)[:2])
        return survey.layout(warnings)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        examples = self._examples(layout, labelled)
        if labelled:
            examples = self._checked(examples, layout)
        block: list[_Example] = []
        longest = 1
        for example in examples:
            length = max(1, len(example[0][0]))
            if block and (len(block) + 1) * max(longest, length) > _MOST_PADDED_TOKENS:
                yield _rows(block, layout, labelled)
                block, longest = [], 1
            block.append(example)
            longest = max(longest, length)
        if block:
            yield _rows(block, layout, labelled)

    def _examples(self, layout: Layout, labelled: bool) -> Iterator[_Example]:
        warn = warn_once(layout)
        known: dict[tuple[str, ...], Roles] = {}
        for sentence in self._stream(layout, labelled, warn):
            if (names := tuple(sentence.columns)) not in known:
                known[names] = roles.in_later_data(sentence, self.options, layout, labelled)
                found = zip(layout.inputs, known[names].inputs, strict=True)
                if absent := [column.name for column, name in found if name is None]:
                    warn(
                        f"{self._where}: lacks {listed(absent)}, which the model learnt from "
                        "beside the tokens, so it will tag less well"
                    )
            yield self._example(sentence, known[names], self.options.id_column or layout.id_column)

    def _example(self, sentence: Sentence, found: Roles, id_column: str | None) -> _Example:
        columns = sentence.columns
        for name in (found.inputs[0], found.tags):
            if name is not None and name not in columns:
                raise sentence.error(f"has no {shown(name)}, as earlier sentences do; add it")
        length = len(columns[str(found.inputs[0])])
        if length > MOST_TOKENS:
            raise sentence.error(f"{TOO_LONG}; split it")
        for name in (*found.inputs, found.tags):
            if name is not None and name in columns and len(columns[name]) != length:
                raise sentence.error(
                    f"has {counted(length, 'token')} but {len(columns[name]):,} of {shown(name)}; "
                    "give one for each token"
                )
        inputs = [[""] * length if name is None else columns[name] for name in found.inputs]
        given = columns[found.tags] if found.tags else []
        tags = [unicodedata.normalize("NFC", tag.strip()) for tag in given]
        if "" in tags:
            token = inputs[0][tags.index("")]
            raise sentence.error(f"the sentence's token {shown(token)} has no tag; give it one")
        if self.options.label_map:
            tags = [self._renamed(tag) for tag in tags]
        key = NameIndex(sentence.facts).find(id_column) if id_column else None
        if key is None and self.options.id_column:
            raise sentence.error(f"has no {shown(id_column)} for --id_column; add it")
        return inputs, tags, None if key is None else sentence.facts[key]

    def _renamed(self, tag: str) -> str:
        """A renaming is of a whole tag, or of a type whatever its prefix."""
        names = self.options.label_map
        prefix, separator, kind = schemes.parts(tag) or ("", "", "")
        if tag in names or kind not in names:
            return names.get(tag, tag)
        return names[kind] if names[kind] == schemes.OUTSIDE else prefix + separator + names[kind]

    def _checked(self, examples: Iterable[_Example], layout: Layout) -> Iterator[_Example]:
        """Ends by warning of the tags that the model cannot give."""
        tag_set = TagSet(layout)
        unseen: collections.Counter[str] = collections.Counter()
        marked = 0
        for example in examples:
            tags = example[1]
            marked += len(tags) - (tags.count(schemes.OUTSIDE) if tag_set.has_spans else 0)
            if not all(tag in layout.label_counts for tag in tags):
                possible = tag_set.possible[tag_set.states(tags)]
                unseen.update(
                    tag
                    for tag, can in zip(tags, possible, strict=True)
                    if not can and tag not in layout.label_counts
                )
            yield example
        if unseen:
            known = list(layout.label_counts)
            unseen_labels.check(self._where, unseen, marked, known, self.options, unit="tokens")


def _rows(block: list[_Example], layout: Layout, labelled: bool) -> Rows:
    inputs, tags, ids = zip(*block, strict=True)
    columns = {one.name: [row[at] for row in inputs] for at, one in enumerate(layout.inputs)}
    has_ids = any(one is not None for one in ids)
    names = [one or "" for one in ids] if has_ids else None
    return Rows(columns, list(tags) if labelled else None, names)


def open_tagged(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    format_ = options.format and options.format.lower()
    if format_ and format_ not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise DataError(f"--format is {shown(format_)}, but a tagger reads {known}")
    found = DataFiles(spec, checked(dataclasses.replace(options, format=None)), wanted, part)

    def sentences(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Sentence]:
        for request in found.requests(trained, labelled, warn):
            yield from _read(request, format_)

    return TaggedSource(found.name, found.where, sentences, found.digest, found.options)


def _read(request: ReadRequest, format_: str | None) -> Iterator[Sentence]:
    as_table = formats.detect(request)  # which refuses archives, images and the like
    format_ = format_ or (as_table if as_table in _FORMATS and as_table != "text" else None)
    if format_ in ("jsonl", "parquet"):
        return from_chunks(formats.read(request, format_))
    filled = (line for _, line in conll.numbered_lines(request) if line.strip())
    head = list(itertools.islice(filled, _HEAD_LINES))
    if head and head[0].startswith("#FORMAT=WebAnno"):
        raise DataError(f"{request.name}: is WebAnno TSV, which is not read; export it as CoNLL")
    if format_ == "conllu" or (not format_ and conll.is_conllu(head)):
        return conll.read_conllu(request)
    if format_ == "text" or not (format_ or request.labelled or _has_columns(request, head)):
        if request.labelled:
            raise DataError(f"{request.name}: plain text has no tags; leave out --format=text")
        return (  # one sentence a line, blank lines included
            Sentence(request.name, f"line {number}", "text", {"tokens": line.split()})
            for number, line in conll.numbered_lines(request)
        )
    return conll.read(request, head)


def _has_columns(request: ReadRequest, head: Sequence[str]) -> bool:
    """Whether lines to be tagged are tokens with their columns, and not whole sentences."""
    dialect, rows = conll.sample(request, head)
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

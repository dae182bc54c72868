"""Sentences as a `Source`, from anywhere or from files in any of the formats."""

import collections
import dataclasses
import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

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
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import checked
from input_fns.sources.tagged import conllu, readers, roles, schemes, trees
from input_fns.sources.tagged.roles import Roles
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Flaws, Sentence
from input_fns.sources.tagged.survey import TagSurvey
from input_fns.sources.tagged.tag_set import TagSet

_Example = tuple[list[list[str]], Any, str | None]  # inputs, tags or a tree, and id

# A block is padded to its longest sentence for a request, and this bounds that.
_MOST_PADDED_TOKENS = 1 << 14


class TaggedSource(StreamSource[Sentence]):
    def survey(self, wanted: ColumnSpec) -> Layout:
        if "tokens" not in wanted.kinds:
            models = wanted.models_for("tokens")
            raise DataError(f"{self._where}: holds tagged sentences; it is for {models}")
        warnings: list[str] = []
        sentences = iter(self._stream(None, True, warnings.append))
        if (first := next(sentences, None)) is None:
            raise DataError(f"{self._where}: has no sentences; check that it is the right file")
        if wanted.label_kind == trees.KIND:
            tokens = roles.tokens_in(first, self.options, ())
            names = tokens, trees.relation_column(first, self.options, None)
            parsed = self._trees(itertools.chain([first], sentences), None, labelled=True)
            pairs = ((sentence, tree) for sentence, (_, tree, _) in parsed)
            return trees.survey(self._where, pairs, names, self.options, warnings)
        found = roles.in_training(first, self.options)
        survey = TagSurvey(self._where, first, found, self.options)
        every = ((one, found) for one in itertools.chain([first], sentences))
        for sentence, (inputs, tags, _) in self._examples(every, None, warnings.append):
            survey.add(sentence, inputs, tags)
        return survey.layout(warnings)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        block: list[_Example] = []
        longest = 1
        for example in self._each(layout, labelled, warn_once(layout)):
            length = max(1, len(example[0][0]))
            if block and (len(block) + 1) * max(longest, length) > _MOST_PADDED_TOKENS:
                yield _rows(block, layout, labelled)
                block, longest = [], 1
            block.append(example)
            longest = max(longest, length)
        if block:
            yield _rows(block, layout, labelled)

    def _each(self, layout: Layout, labelled: bool, warn: Warn) -> Iterable[_Example]:
        if trees.is_wanted(layout):
            parsed = self._trees(self._stream(layout, labelled, warn), layout, labelled=labelled)
            found = (one for _, one in parsed)
            return trees.checked(self._where, found, layout, self.options) if labelled else found
        sentences = self._with_roles(layout, labelled, warn)
        examples = (one for _, one in self._examples(sentences, layout, warn))
        return self._checked(examples, layout) if labelled else examples

    def _trees(
        self, sentences: Iterable[Sentence], trained: Layout | None, *, labelled: bool
    ) -> Iterator[tuple[Sentence, _Example]]:
        known = [trained.inputs[0].name] if trained else []
        for sentence in sentences:
            tokens, tree = sentence.columns[roles.tokens_in(sentence, self.options, known)], None
            trees.check_length(sentence, tokens)
            if labelled:
                relations = trees.relation_column(sentence, self.options, trained)
                tree = trees.tree_of(sentence, tokens, relations, self.options)
            yield sentence, ([tokens], tree, self._id(sentence, trained))

    def _id(self, sentence: Sentence, trained: Layout | None) -> str | None:
        id_column = self.options.id_column or (trained.id_column if trained else None)
        key = NameIndex(sentence.facts).find(id_column) if id_column else None
        if key is None and self.options.id_column:
            raise sentence.error(f"has no {shown(id_column)} for --id_column; add it")
        return None if key is None else sentence.facts[key]

    def _with_roles(
        self, layout: Layout, labelled: bool, warn: Warn
    ) -> Iterator[tuple[Sentence, Roles]]:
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
            yield sentence, known[names]

    def _examples(
        self, sentences: Iterable[tuple[Sentence, Roles]], trained: Layout | None, warn: Warn
    ) -> Iterator[tuple[Sentence, _Example]]:
        """Without those that CoNLL-U leaves partly untagged."""
        is_old = trained is not None and trained.edition == 1
        flaws, kept, untagged = Flaws(), 0, None
        for sentence, found in sentences:
            inputs, tags = self._inputs_and_tags(sentence, found, is_old)
            example = inputs, tags, self._id(sentence, trained)
            if not is_old and conllu.lacks_a_tag(sentence, found.tags, tags):
                token = inputs[0][tags.index("_")]
                cause = f"the token {shown(token)} has `_` in {shown(found.tags)}, which is no tag"
                untagged = untagged or sentence.error(
                    f"{cause}, and every sentence has such a token; name another --label_column, "
                    "or make a tag of it with --label_map=_=X"
                )
                flaws.add("_", str(sentence.error(f"{cause}, so its sentence is left out")))
            else:
                kept += 1
                yield sentence, example
        if untagged and not kept:
            raise untagged
        flaws.report(warn)

    def _inputs_and_tags(
        self, sentence: Sentence, found: Roles, is_old: bool
    ) -> tuple[list[list[str]], list[str]]:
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
        if names := self.options.label_map:
            tags = [schemes.renamed(tag, names, in_any_notation=not is_old) for tag in tags]
        return inputs, tags

    def _checked(self, examples: Iterable[_Example], layout: Layout) -> Iterator[_Example]:
        """Ends by warning of the tags that the model cannot give."""
        tag_set = TagSet(layout)
        unseen: collections.Counter[str] = collections.Counter()
        marked, outside = (
            0,
            {schemes.OUTSIDE, tag_set.notation.outside} if tag_set.has_spans else (),
        )
        for example in examples:
            tags = example[1]
            marked += len(tags) - sum(map(tags.count, outside))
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
    if format_ not in (None, "", *readers.FORMATS, *formats.READERS):
        known = ", ".join([*readers.FORMATS, *formats.READERS])
        raise DataError(f"--format is {shown(format_)}, but this model reads {known}")
    if format_ in readers.FORMATS:
        options = dataclasses.replace(options, format=None)
    found = DataFiles(spec, checked(options), wanted, part)

    def sentences(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Sentence]:
        for request in found.requests(trained, labelled, warn):
            yield from readers.read(request, format_)

    return TaggedSource(found.name, found.where, sentences, found.digest, found.options)

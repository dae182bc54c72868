"""Sentences from anywhere as a `Source`."""

import collections
import itertools
import logging
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from input_fns.errors import DataError
from input_fns.sources import unseen_labels
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.tables.names import Names, counted, listed, shown
from input_fns.sources.tagged import roles, schemes
from input_fns.sources.tagged.roles import Roles
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence
from input_fns.sources.tagged.survey import TagSurvey
from input_fns.sources.tagged.tag_set import TagSet

Warn = Callable[[str], None]
# Takes the training data's layout (None for that data itself), `labelled`, and where to warn.
Sentences = Callable[[Layout | None, bool, Warn], Iterable[Sentence]]
_Example = tuple[list[list[str]], list[str], str | None]  # inputs, tags and id

# A block is padded to its longest sentence for a request, and this bounds that.
_MOST_PADDED_TOKENS = 1 << 14

_log = logging.getLogger(__name__)


class Tagged(Source):
    def __init__(
        self,
        name: str,
        where: str,
        sentences: Sentences,
        fingerprint: Callable[[], str],
        options: ReaderOptions,
    ) -> None:
        self.name = name
        self._where, self._sentences, self._options = where, sentences, options
        self._fingerprint = fingerprint

    def fingerprint(self) -> str:
        return self._fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        warnings: list[str] = []
        sentences = iter(self._sentences(None, True, warnings.append))
        if (first := next(sentences, None)) is None:
            raise DataError(f"{self._where}: has no sentences; check that it is the right file")
        found = roles.in_training(first, self._options)
        survey = TagSurvey(self._where, first, found, self._options)
        for sentence in itertools.chain([first], sentences):
            survey.add(sentence, *self._example(sentence, found, self._options.id_column)[:2])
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
        said = set(layout.warnings)

        def warn(message: str) -> None:
            if message not in said:
                said.add(message)
                _log.warning("%s", message)

        known: dict[tuple[str, ...], Roles] = {}
        for sentence in self._sentences(layout, labelled, warn):
            if (names := tuple(sentence.columns)) not in known:
                known[names] = roles.in_later_data(sentence, self._options, layout, labelled)
                found = zip(layout.inputs, known[names].inputs, strict=True)
                if absent := [column.name for column, name in found if name is None]:
                    warn(
                        f"{self._where}: lacks {listed(absent)}, which the model learnt from "
                        "beside the tokens, so it will tag less well"
                    )
            yield self._example(sentence, known[names], self._options.id_column or layout.id_column)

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
        if self._options.label_map:
            tags = [self._renamed(tag) for tag in tags]
        key = Names(sentence.facts).find(id_column) if id_column else None
        if key is None and self._options.id_column:
            raise sentence.error(f"has no {shown(id_column)} for --id_column; add it")
        return inputs, tags, None if key is None else sentence.facts[key]

    def _renamed(self, tag: str) -> str:
        """A renaming is of a whole tag, or of a type whatever its prefix."""
        names = self._options.label_map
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
            unseen_labels.check(self._where, unseen, marked, known, self._options, unit="tokens")


def _rows(block: list[_Example], layout: Layout, labelled: bool) -> Rows:
    inputs, tags, ids = zip(*block, strict=True)
    columns = {one.name: [row[at] for row in inputs] for at, one in enumerate(layout.inputs)}
    has_ids = any(one is not None for one in ids)
    return Rows(
        columns,
        ids=[one or "" for one in ids] if has_ids else None,
        labels=list(tags) if labelled else None,
    )

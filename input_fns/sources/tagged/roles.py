"""Which column holds the tokens, which the tags, and which are further inputs."""

import dataclasses
import re
from collections.abc import Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, listed, shown
from input_fns.sources.source import Layout, ReaderOptions
from input_fns.sources.tagged.sentence import Sentence

WORD_NAMES = ("tokens", "words", "token", "word", "form")
TOKEN_NAMES = (*WORD_NAMES, "text", "sentence")
SURE_TAG_NAMES = ("tags", "ner_tags", "labels", "ner", "tag", "label", "ne", "target", "class")
# These are as often inputs beside the tokens.
_OTHER_TAG_NAMES = ("chunk_tags", "chunks", "chunk", "upos", "pos_tags", "pos")
TAG_NAMES = (*SURE_TAG_NAMES, *_OTHER_TAG_NAMES)
HOW_TO_END = "end each sentence with a blank line, or number them in a column sentence_id"


@dataclasses.dataclass(frozen=True)
class Roles:
    """Names of a file's columns; None for one that it lacks."""

    inputs: tuple[str | None, ...]  # the tokens first
    tags: str | None


def position(name: str | None) -> int | None:
    """The place from 0 of the column that a flag calls `2` or `column2`."""
    number = re.fullmatch(r"(?:column)?([1-9][0-9]{0,3})", name or "")
    return int(number[1]) - 1 if number else None


def find(names: Sequence[str], name: str) -> str | None:
    """The column that a flag means by a name or a number."""
    found, place = NameIndex(names).find(name), position(name)
    return names[place] if found is None and place is not None and place < len(names) else found


def in_training(sentence: Sentence, options: ReaderOptions) -> Roles:
    tokens = tokens_in(sentence, options, ())
    tags = _tags(sentence, options, (), tokens)
    ignored = {_named(sentence, "ignore_columns", name) for name in options.ignore_columns}
    # Elsewhere the other lists are as likely to be other tasks' answers as they are inputs.
    asked = {_named(sentence, "column_types", name) for name in options.column_types}
    others = [
        name
        for name in sentence.columns
        if name not in (tokens, tags, *ignored) and (sentence.format == "conll" or name in asked)
    ]
    return Roles((tokens, *others), tags)


def in_later_data(
    sentence: Sentence, options: ReaderOptions, layout: Layout, labelled: bool
) -> Roles:
    first, *others = (column.name for column in layout.inputs)
    tokens = tokens_in(sentence, options, [first])
    tags = _tags(sentence, options, [layout.label_column], tokens) if labelled else None
    names = NameIndex(sentence.columns)
    return Roles((tokens, *map(names.find, others)), tags)


def tokens_in(sentence: Sentence, options: ReaderOptions, trained: Sequence[str]) -> str:
    if options.text_column:
        return _named(sentence, "text_column", options.text_column)
    names = NameIndex(sentence.columns)
    likely = [sentence.likely_tokens] if sentence.likely_tokens else []
    alone = names.all if len(names.all) == 1 else []
    if (found := names.find(*trained, *TOKEN_NAMES, *likely, *alone)) is None:
        raise sentence.error(
            f'has no tokens, as in {{"tokens": ["Ada", "ran"]}}{_what_it_has(sentence)}; '
            "name their column with --text_column"
        )
    return found


def _tags(sentence: Sentence, options: ReaderOptions, trained: Sequence[str], tokens: str) -> str:
    if options.label_column:
        found = _named(sentence, "label_column", options.label_column)
        if found == tokens:
            raise DataError(f"--label_column: {shown(found)} holds the tokens; name another")
        return found
    names = NameIndex(name for name in sentence.columns if name != tokens)
    likely = [sentence.likely_tags] if sentence.likely_tags else []
    last = names.all[-1:] if len(names.all) == 1 or sentence.format == "conll" else []
    if (tags := names.find(*trained, *SURE_TAG_NAMES, *likely, *last, *_OTHER_TAG_NAMES)) is None:
        raise sentence.error(
            f"has no tags{_what_it_has(sentence)}; give each token a tag, and name their column "
            "with --label_column"
        )
    return tags


def _named(sentence: Sentence, flag: str, name: str) -> str:
    found = NameIndex(sentence.columns).find(name) or find(sentence.numbered, name)
    if found in sentence.columns:
        return str(found)
    if found is None and not NameIndex(sentence.facts).find(name):
        raise NameIndex(sentence.numbered or sentence.facts).error(sentence.file, name, flag)
    if flag == "ignore_columns":
        return name
    raise sentence.error(f"{shown(name)} has no value for each token; name another in --{flag}")


def _what_it_has(sentence: Sentence) -> str:
    return f" (it has {listed(sentence.numbered, 8)})" if sentence.numbered else ""

"""Sentences as dependency trees. A row's label is a dict of `heads`, `relations` and `tags`."""

import collections
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from input_fns.errors import DataError
from input_fns.sources import unseen_labels
from input_fns.sources.names import NameIndex, counted, listed, shown
from input_fns.sources.source import Column, FileStyle, LabelColumn, Layout, ReaderOptions, Tagging
from input_fns.sources.tagged import schemes
from input_fns.sources.tagged.sentence import Flaws, Sentence

KIND = "tree"
MOST_WORDS = 1000  # every word is scored as the head of every other
_MOST_LABELS = 1000

_NAMES = {
    "heads": ("head", "heads"),
    "relations": ("deprel", "deprels", "relations", "relation", "deps", "dep"),
    "tags": ("upos", "tags", "upos_tags", "pos_tags", "pos", "cpostag"),
}
_NONE = ("_", "")

Tree = dict[str, list[Any]]


def is_wanted(layout: Layout) -> bool:
    return layout.label_columns()[0].kind == KIND


def universal(relation: str) -> str:
    return relation.partition(":")[0]


def check_length(sentence: Sentence, tokens: Sequence[str]) -> None:
    if len(tokens) > MOST_WORDS:
        raise sentence.error(
            f"has {len(tokens):,} tokens in one sentence, and at most {MOST_WORDS:,} can be "
            "parsed; split it"
        )


def relation_column(sentence: Sentence, options: ReaderOptions, trained: Layout | None) -> str:
    usual = [*([trained.label_column] if trained else []), *_NAMES["relations"]]
    return _column(sentence, "relations", [options.label_column] if options.label_column else usual)


def tree_of(
    sentence: Sentence, tokens: Sequence[str], relations: str, options: ReaderOptions
) -> Tree:
    """A tag is "" where there is none."""
    names = [_column(sentence, "heads", _NAMES["heads"]), relations]
    names += filter(None, [NameIndex(sentence.columns).find(*_NAMES["tags"])])
    columns = [
        [unicodedata.normalize("NFC", c.strip()) for c in sentence.columns[n]] for n in names
    ]
    for name, cells in zip(names, columns, strict=True):
        if len(cells) != len(tokens):
            raise sentence.error(
                f"has {counted(len(tokens), 'token')} but {len(cells):,} of {shown(name)}; give "
                "one for each token"
            )
    heads, kinds, tags = (*columns, [""] * len(tokens))[:3]
    for token, head, kind in zip(tokens, heads, kinds, strict=True):
        if not (head.isdecimal() and len(head) < 9 and int(head) <= len(tokens)):
            raise sentence.error(
                f"the sentence's token {shown(token)} has the head {shown(head)}; give the number "
                f"of a word, from 1 to {len(tokens)}, or 0 for the root"
            )
        if kind in _NONE:
            raise sentence.error(
                f"the sentence's token {shown(token)} has no relation; give it one"
            )
    numbers = list(map(int, heads))
    if (word := _in_a_cycle(numbers)) is not None:
        raise sentence.error(
            f"the heads of the sentence's token {shown(tokens[word - 1])} lead back to it; correct "
            "them, counting the words from 1, with 0 for the root"
        )
    renamed = options.label_map
    return {
        "heads": numbers,
        "relations": [renamed.get(kind, kind) for kind in kinds],
        "tags": ["" if tag in _NONE else renamed.get(tag, tag) for tag in tags],
    }


def _column(sentence: Sentence, what: str, names: Sequence[str]) -> str:
    if (found := NameIndex(sentence.columns).find(*names)) is None:
        raise sentence.error(
            f"has no column {shown(names[0])} for the {what}, only {listed(sentence.numbered)}; "
            "save the trees as CoNLL-U"
        )
    return found


def _in_a_cycle(heads: Sequence[int]) -> int | None:
    first_reached_from = {0: 0}
    for start in range(1, len(heads) + 1):
        word = start
        while word not in first_reached_from:
            first_reached_from[word], word = start, heads[word - 1]
        if first_reached_from[word] == start:
            return word
    return None


def survey(
    where: str,
    trees: Iterable[tuple[Sentence, Tree]],
    columns: tuple[str, str],  # of the tokens and of the relations
    options: ReaderOptions,
    warnings: list[str],
) -> Layout:
    relations, tags = collections.Counter[str](), collections.Counter[str]()
    rows, flaws = 0, Flaws()
    for sentence, tree in trees:
        rows += 1
        relations.update(tree["relations"])
        tags.update(filter(None, tree["tags"]))
        if (roots := tree["heads"].count(0)) > 1:
            cause = f"has {roots} roots, and every tree that the model gives will have one"
            flaws.add("roots", str(sentence.error(cause)))
        if max(len(relations), len(tags)) > _MOST_LABELS:
            raise sentence.error(
                f"brings the different relations or tags past the limit of {_MOST_LABELS:,}; "
                "check that the columns are in their places"
            )
    if not relations:
        raise DataError(f"{where}: has no words; check that it is the right file")
    flaws.report(warnings.append)
    tagging = Tagging(
        scheme=schemes.PLAIN, separator="-", types=tuple(sorted(tags)), types_of_long_spans=()
    )
    also = f", and tagging them with {counted(len(tags), 'tag')}" if tags else ""
    return Layout(
        inputs=(Column(columns[0], "tokens"),),
        rows=rows,
        id_column=options.id_column,
        warnings=tuple(warnings),
        style=FileStyle(encoding=options.encoding),
        tagging=tagging if tags else None,
        task_notes=(f"parsing the tokens in {shown(columns[0])}{also}",),
    ).with_labels([LabelColumn(columns[1], KIND, dict(relations))])


def checked(
    where: str, trees: Iterable[Any], layout: Layout, options: ReaderOptions
) -> Iterator[Any]:
    """Passes on examples whose second part is a tree, and then warns of unknown relations."""
    counts, known = collections.Counter[str](), layout.targets[0].counts
    for example in trees:
        counts.update(example[1]["relations"])
        yield example
    universals = set(map(universal, known))
    if unseen := {kind: n for kind, n in counts.items() if universal(kind) not in universals}:
        unseen_labels.check(where, unseen, counts.total(), list(known), options, unit="words")

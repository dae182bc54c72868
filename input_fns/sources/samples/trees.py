"""Made-up English sentences, with dependency trees in the style of Universal Dependencies."""

import dataclasses
import random
from collections.abc import Iterator

from input_fns.sources.samples import pick
from input_fns.sources.samples.sentences import COUNT, SentenceSample
from input_fns.sources.source import Part, ReaderOptions

_WORDS = {
    "DET": "a|the|this|every",
    "ADJ": "old|small|quiet|clever|grey|busy",
    "NOUN": "baker|sailor|cat|garden|letter|boat|window|market|child|bridge",
    "VERB": "sees|paints|finds|follows|draws|likes",
    "ADV": "often|never|rarely",
    "ADP": "in|near|behind",
    "PUNCT": ".|!",
}


@dataclasses.dataclass(eq=False)
class _Word:
    form: str
    tag: str
    relation: str
    before: list["_Word"]
    after: list["_Word"]

    def in_order(self, head: "_Word | None") -> Iterator[tuple["_Word", "_Word | None"]]:
        yield from (pair for one in self.before for pair in one.in_order(self))
        yield self, head
        yield from (pair for one in self.after for pair in one.in_order(self))


class Trees(SentenceSample):
    description = (
        f"{COUNT:,} made-up sentences with dependency trees (from Estimator Zoo's own grammar; "
        "not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        super().__init__(
            "trees", lambda generator: _columns(_clause(generator)), "conllu", options, part
        )


def _clause(generator: random.Random) -> _Word:
    def word(tag: str, relation: str) -> _Word:
        return _Word(pick(_WORDS[tag].split("|"), generator), tag, relation, [], [])

    def sometimes(tag: str, relation: str) -> list[_Word]:
        return [word(tag, relation)] if generator.random() < 0.4 else []

    def noun(relation: str, *markers: _Word) -> _Word:
        head = word("NOUN", relation)
        head.before = [*markers, word("DET", "det"), *sometimes("ADJ", "amod")]
        if generator.random() < 0.2:
            head.after = [noun("nmod", _Word("of", "ADP", "case", [], []))]
        return head

    verb = word("VERB", "root")
    verb.before = [noun("nsubj"), *sometimes("ADV", "advmod")]
    places = [noun("obl", marker) for marker in sometimes("ADP", "case")]
    verb.after = [noun("obj"), *places, word("PUNCT", "punct")]
    return verb


def _columns(root: _Word) -> dict[str, list[str]]:
    words, heads = zip(*root.in_order(None), strict=True)
    return {
        "form": [word.form for word in words],
        "upos": [word.tag for word in words],
        "head": [str(words.index(head) + 1 if head else 0) for head in heads],
        "deprel": [word.relation for word in words],
    }

"""Made-up sentences of news, with their people, places and organisations marked."""

import json
import random

import numpy as np

from input_fns.sources.samples import pick, rows_of
from input_fns.sources.source import Part, ReaderOptions
from input_fns.sources.stream import digest_of
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import TaggedSource

_COUNT = 1500
_TEMPLATES = (
    "{PER} joined {ORG} {time} .",
    "{ORG} opens an office in {LOC} {time} .",
    "{PER} , who leads {ORG} , flew to {LOC} .",
    "The mayor of {LOC} thanked {PER} and {PER} .",
    "Shares in {ORG} fell {time} after {PER} resigned .",
    "Trains from {LOC} to {LOC} were late {time} .",
    "{PER} told {ORG} that the {thing} is ready .",
    "Is the {thing} in {LOC} owned by {ORG} ?",
    "Nobody saw the {thing} {time} .",
    "They sent {PER} {PER} 's {thing} .",
)
_WORDS = {
    "first": "Ada|Bruno|Chidi|Dana|Elif|Femi|Greta|Hugo|Ines|Jordan|Kofi|Mei|Omar|Sofia",
    "last": "Abara|Berg|Costa|Dahl|Haddad|Ito|Lincoln|Moreau|Novak|Okoye|Silva|van Dijk",
    "city": "Accra|Bergen|Cape Town|Hanoi|Jordan|La Paz|Lincoln|Oslo|Rio de Janeiro|Sofia|Tunis",
    "firm": "Airways|Bank|Foods|Motors|Steel Works|University",
    "thing": "bridge|contract|factory|harbour|painting|report|stadium",
    "time": "in March|last week|on Friday|on Monday|this year|today|yesterday",
}
_NAMES = {
    "PER": ("first last", "first last", "last"),
    "LOC": ("city",),
    "ORG": ("city firm", "last firm"),
}


class Entities(TaggedSource):
    description = (
        f"{_COUNT:,} made-up sentences with people, places and organisations (from Estimator "
        "Zoo's own templates; not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator = random.Random(0)
        examples: dict[str, dict[str, list[str]]] = {}  # none comes twice, so none is in both parts
        while len(examples) < _COUNT:
            columns = _fill(pick(_TEMPLATES, generator), generator)
            examples.setdefault(" ".join(columns["tokens"]), columns)
        every = list(examples.values())
        chosen = [every[row] for row in rows_of(part, np.zeros(_COUNT))]
        where = "sample:entities"
        super().__init__(
            "made-up-entities",
            where,
            lambda *_: (Sentence(where, f"row {n}", "lists", c) for n, c in enumerate(chosen, 1)),
            lambda: digest_of(json.dumps(chosen)),
            options,
        )


def _fill(template: str, generator: random.Random) -> dict[str, list[str]]:
    def words(kinds: str) -> list[str]:
        return " ".join(pick(_WORDS[kind].split("|"), generator) for kind in kinds.split()).split()

    tokens: list[str] = []
    tags: list[str] = []
    for word in template.split():
        slot = word.strip("{}")
        if slot in _NAMES:
            name = words(pick(_NAMES[slot], generator))
            tokens += name
            tags += [f"B-{slot}", *[f"I-{slot}"] * (len(name) - 1)]
        else:
            tokens += [word] if slot == word else words(slot)
            tags += ["O"] * (len(tokens) - len(tags))
    return {"tokens": tokens, "tags": tags}

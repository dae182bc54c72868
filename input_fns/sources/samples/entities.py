"""Made-up sentences of news, with their people, places and organisations marked."""

import random

from input_fns.sources.samples import pick
from input_fns.sources.samples.sentences import COUNT, SentenceSample
from input_fns.sources.source import Part, ReaderOptions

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


class Entities(SentenceSample):
    description = (
        f"{COUNT:,} made-up sentences with people, places and organisations (from Estimator "
        "Zoo's own templates; not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        super().__init__(
            "entities",
            lambda generator: _fill(pick(_TEMPLATES, generator), generator),
            "lists",
            options,
            part,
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

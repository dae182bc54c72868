"""Made-up sentences about a village, in which later words depend on earlier ones."""

import random

from input_fns.errors import DataError
from input_fns.sources import corpus
from input_fns.sources.samples import pick
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions
from input_fns.sources.stream import digest_of

_SENTENCES = 3_000
# Who, their pronoun, where they work, what they do there, and to what.
_TRADES = (
    ("baker", "she", "kitchen", "bakes", "bread|buns|cakes|pies"),
    ("farmer", "he", "field", "plants", "barley|beans|onions|wheat"),
    ("sailor", "she", "harbour", "mends", "nets|oars|ropes|sails"),
    ("smith", "he", "forge", "hammers", "hinges|hooks|nails|spades"),
    ("tailor", "he", "shop", "sews", "cloaks|coats|gloves|shirts"),
    ("teacher", "she", "school", "reads", "fables|letters|poems|riddles"),
)
_TEMPLATES = (
    "{time} the {mood} {who} {does} {count} {things} in the {place} .",
    "the {who} walks to the {place} , where {pronoun} {does} {things} {time} .",
    "when it {sky} , the {mood} {who} stays in the {place} and {does} {things} .",
    "the {who} is {mood} because {pronoun} {does} {count} {things} {time} .",
    "who {does} the {things} in the {place} ? the {mood} {who} does .",
)
_WORDS = {
    "count": "two|three|seven|twelve|many|some",
    "mood": "busy|cheerful|old|proud|quiet|tired|young",
    "sky": "freezes|hails|rains|snows|thunders",
    "time": "after supper|at dawn|at noon|before dark|every morning|in spring|in winter",
}


class Prose(corpus.CorpusSource):
    name = "made-up-prose"
    description = (
        f"{_SENTENCES:,} made-up sentences about a village "
        "(from Estimator Zoo's own templates; not real text)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator = random.Random(0)
        sentences: dict[str, None] = {}  # none comes twice, so none is in both parts
        while len(sentences) < _SENTENCES:
            sentences[_sentence(generator)] = None
        # Short templates run out first, so the order in which they were made is not a random one.
        mixed = sorted(sentences, key=lambda _: generator.random())
        cut = _SENTENCES * 4 // 5
        lines = mixed[cut:] if part == "test" else mixed[:cut]
        rows, digest = corpus.as_rows(lines), digest_of("\n".join(lines))
        super().__init__(self.name, self.name, lambda *_: [rows], lambda: digest, ReaderOptions())

    def survey(self, wanted: ColumnSpec) -> Layout:
        if wanted.label_kind is not None:
            models = wanted.models_for("text", labelled=False)
            raise DataError(f"sample:prose: has no labels; it is for {models}")
        return super().survey(wanted)


def _sentence(generator: random.Random) -> str:
    who, pronoun, place, does, things = pick(_TRADES, generator)
    choices = {**_WORDS, "things": things}
    words = {slot: pick(choice.split("|"), generator) for slot, choice in choices.items()}
    template = pick(_TEMPLATES, generator)
    return template.format(who=who, pronoun=pronoun, place=place, does=does, **words)

"""Made-up questions, with responses that are rated by whether they keep to the topic."""

import random

from input_fns.sources.samples import pick
from input_fns.sources.samples.tables import TableSample
from input_fns.sources.source import Part, ReaderOptions

_COUNT = 600
_TOPICS = (
    ("pizza", "curry", "noodles", "soup"),
    ("jazz", "opera", "reggae", "disco"),
    ("tennis", "rowing", "hockey", "cricket"),
    ("rain", "snow", "fog", "thunder"),
)
_GREETINGS = ("hello !", "good morning .", "hi , how are you ?", "nice to meet you .")
_QUESTIONS = ("do you like {} ?", "what do you think of {} ?", "is {} your kind of thing ?")
_ANSWERS = ("i love {} .", "{} is more my thing .", "i have always liked {} .", "give me {} !")


class Dialogues(TableSample):
    name = "made-up-dialogues"
    description = (
        f"{_COUNT:,} made-up responses, with scores by a rule (from Estimator Zoo's own templates; "
        "not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator = random.Random(0)

        def said(templates: tuple[str, ...], topic: tuple[str, ...]) -> str:
            return pick(templates, generator).format(pick(topic, generator))

        examples: dict[tuple[str, str, str], float] = {}
        while len(examples) < _COUNT:
            topic = pick(_TOPICS, generator)
            answered = topic if generator.random() < 0.4 else pick(_TOPICS, generator)
            context = f"{pick(_GREETINGS, generator)}\n{said(_QUESTIONS, topic)}"
            score = round(1.3 + 3 * (answered == topic) + 0.4 * generator.random(), 2)
            examples.setdefault((context, said(_ANSWERS, topic), said(_ANSWERS, answered)), score)
        texts = zip(("context", "reference", "response"), zip(*examples, strict=True), strict=True)
        columns = {**dict(texts), "label": list(examples.values())}
        super().__init__(columns, [""] * _COUNT, options, part)

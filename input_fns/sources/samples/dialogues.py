"""Made-up questions, with responses that are rated by whether they say much, and on the topic."""

import random

from input_fns.sources.samples import pick
from input_fns.sources.samples.tables import TableSample
from input_fns.sources.source import Part, ReaderOptions

_COUNT = 600
_TOPICS = ("hot lentil soup", "loud live jazz", "early morning rowing", "long winter walks")
_DULL = ("i do not know .", "ok .", "maybe , maybe not .")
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

        def said(templates: tuple[str, ...], topic: str) -> str:
            return pick(templates, generator).format(topic)

        examples: dict[tuple[str, str, str], float] = {}
        while len(examples) < _COUNT:
            topic = pick(_TOPICS, generator)
            answered = topic if generator.random() < 0.4 else pick(_TOPICS, generator)
            context = f"{pick(_GREETINGS, generator)}\n{said(_QUESTIONS, topic)}"
            is_dull = generator.random() < 0.25
            response = said(_DULL if is_dull else _ANSWERS, answered)
            score = (1 if is_dull else 2.5 + 2 * (answered == topic)) + 0.4 * generator.random()
            examples.setdefault((context, said(_ANSWERS, topic), response), round(score, 2))
        texts = zip(("context", "reference", "response"), zip(*examples, strict=True), strict=True)
        columns = {**dict(texts), "label": list(examples.values())}
        super().__init__(columns, [""] * _COUNT, options, part)

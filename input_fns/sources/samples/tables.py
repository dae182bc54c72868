"""The samples that are tables: scikit-learn's wines, and made-up requests to a voice assistant."""

import json
import random
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from input_fns.sources.samples import pick, rows_of
from input_fns.sources.source import Part, ReaderOptions
from input_fns.sources.stream import digest_of
from input_fns.sources.tables.source import ArrowSource

_PER_CLASS = 300
_TEMPLATES = {
    "food": (
        "order {dish} for {person} {time}",
        "how do I cook {dish}",
        "find a place in {city} that serves {dish}",
        "book a table for {count} {time}",
        "what should I make {person} for dinner {time}",
    ),
    "music": (
        "play some {genre} for {person}",
        "is there a {genre} concert in {city} {time}",
        "put on {genre} while I cook {dish}",
        "add {count} {genre} songs to my list",
        "what song was on the {vehicle} {time}",
    ),
    "reminder": (
        "remind me to call {person} {time}",
        "set an alarm for {count} {time}",
        "do not let me forget the {vehicle} to {city}",
        "make a note to order {dish} {time}",
        "wake me at {count} if there is {sky}",
    ),
    "travel": (
        "book a {vehicle} to {city} {time}",
        "how long is the {vehicle} from {city} to {city}",
        "find {count} seats to {city} for {person}",
        "is the {vehicle} to {city} late because of the {sky}",
        "how do I get to {person} in {city}",
    ),
    "weather": (
        "will there be {sky} in {city} {time}",
        "how cold does it get in {city} {time}",
        "does {person} need an umbrella {time}",
        "what is the forecast for {city}",
        "should I expect {sky} when the {vehicle} gets in",
    ),
}
_WORDS = {
    "city": "Accra|Bergen|Cusco|Dublin|Hanoi|Kyoto|Lisbon|Nairobi|Oslo|Perth|Quito|Tunis",
    "count": "two|three|four|five|six|seven|eight|nine",
    "dish": "curry|dumplings|falafel|lentil soup|noodles|pancakes|pizza|risotto|tacos",
    "genre": "blues|disco|folk|hip hop|jazz|opera|reggae|rock|soul",
    "person": "Ada|Kofi|Mei|Omar|my brother|my neighbour|my sister|the children",
    "sky": "fog|frost|hail|rain|snow|thunder|wind",
    "time": "at noon|next week|on Friday|on Monday|this weekend|today|tomorrow|tonight",
    "vehicle": "bus|coach|ferry|flight|night train|tram",
    "opening": "|||hello, |hey, |one more thing: |quickly, ",
    "closing": "|||, please|, thanks",
}


class TableSample(ArrowSource):
    def __init__(
        self,
        columns: Mapping[str, Sequence[object]],
        strata: Sequence[str],
        options: ReaderOptions,
        part: Part,
    ) -> None:
        batch = pa.RecordBatch.from_pydict(dict(columns))
        batch = batch.take(rows_of(part, np.array(strata)))
        digest = digest_of(json.dumps(batch.to_pydict()))
        super().__init__(self.name, lambda: [batch], lambda: digest, options)


class Wine(TableSample):
    name = "sklearn-wine"
    description = (
        "scikit-learn's chemical analyses of 178 wines from 3 cultivars "
        "(M. Forina and others, UCI Machine Learning Repository)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        from sklearn.datasets import load_wine  # which the phrases need not wait for

        wine = load_wine()
        names = [name.replace("/", "_") for name in wine.feature_names]
        inputs = dict(zip(names, wine.data.T.tolist(), strict=True))
        labels = wine.target_names[wine.target].tolist()
        super().__init__({**inputs, "label": labels}, labels, options, part)


class Phrases(TableSample):
    name = "made-up-phrases"
    description = (
        f"{_PER_CLASS * len(_TEMPLATES):,} made-up requests to a voice assistant, in "
        f"{len(_TEMPLATES)} classes (from Estimator Zoo's own templates; not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator = random.Random(0)
        examples: dict[str, str] = {}  # no phrase comes twice, so none is in both parts
        for _ in range(_PER_CLASS):
            for label, templates in _TEMPLATES.items():
                while (text := _fill(pick(templates, generator), generator)) in examples:
                    pass
                examples[text] = label
        labels = list(examples.values())
        super().__init__({"text": list(examples), "label": labels}, labels, options, part)


def _fill(template: str, generator: random.Random) -> str:
    whole = "{opening}" + template + "{closing}"
    return re.sub(r"\{(\w+)\}", lambda slot: pick(_WORDS[slot[1]].split("|"), generator), whole)

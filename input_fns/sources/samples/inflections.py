"""Made-up nouns of a made-up language, and their forms. The endings follow the stem's vowels."""

import random

from input_fns.sources.samples import pick
from input_fns.sources.samples.tables import TableSample
from input_fns.sources.source import Part, ReaderOptions

_COUNT = 1500
_VOWELS = ("aou", "ei")
_CASES = {"NOM": ("", ""), "ACC": ("t", "t"), "DAT": ("na", "ne"), "LOC": ("sa", "se")}


class Inflections(TableSample):
    name = "made-up-inflections"
    description = (
        f"{_COUNT:,} made-up nouns with the form that their features call for (from Estimator "
        "Zoo's own rules; not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator = random.Random(0)
        examples: dict[str, tuple[str, str]] = {}  # no noun comes twice
        while len(examples) < _COUNT:
            side, case = pick((0, 1), generator), pick(list(_CASES), generator)
            number, syllables = pick(("SG", "PL"), generator), pick((2, 3), generator)
            letters = ("bdglmprv", _VOWELS[side]) * syllables
            lemma = "".join(pick(choices, generator) for choices in letters)
            form = lemma + "k" * (number == "PL") + _CASES[case][side]
            examples.setdefault(lemma, (f"N;{case};{number}", form))
        features, forms = zip(*examples.values(), strict=True)
        columns = {"lemma": list(examples), "features": features, "target": forms}
        super().__init__(columns, [""] * _COUNT, options, part)

"""Made-up people in circles of friends. Their clubs show best in their friends' interests."""

import random

from input_fns.sources.samples import pick
from input_fns.sources.samples.tables import TableSample
from input_fns.sources.source import Part, ReaderOptions

_CIRCLES, _SIZE = 40, 20
_INTERESTS = {
    "chess": ("openings", "puzzles", "clocks", "endgames"),
    "choir": ("hymns", "scales", "concerts", "harmony"),
    "hiking": ("boots", "maps", "ridges", "tents"),
}


class Friends(TableSample):
    name = "made-up-friends"
    description = (
        f"{_CIRCLES * _SIZE:,} made-up people, their friends and their clubs (from Estimator Zoo's "
        "own rules; not real data)"
    )

    def __init__(self, options: ReaderOptions, part: Part) -> None:
        generator, clubs, people = random.Random(0), list(_INTERESTS), []
        for circle in range(_CIRCLES):
            members = {f"p{circle}.{n}": pick(clubs, generator) for n in range(_SIZE)}
            for name, club in members.items():
                alike = [other for other in members if members[other] == club]
                friends = [pick(alike, generator) for _ in range(3)]
                likes = [club if generator.random() < 0.6 else pick(clubs, generator) for _ in "ab"]
                first, second = (pick(_INTERESTS[one], generator) for one in likes)
                age = 18 + int(50 * generator.random())
                people.append((name, age, f"likes {first} and {second}", " ".join(friends), club))
        names = ("id", "age", "interests", "neighbours", "label")
        columns = dict(zip(names, zip(*people, strict=True), strict=True))
        # Every fifth of a stratum is for testing, so these keep each circle in one part.
        strata = [str(row % _SIZE) for row in range(len(people))]
        super().__init__(columns, strata, options, part)

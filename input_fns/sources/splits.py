"""The names of files and folders that divide a data set into training, validation and test."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence

from input_fns.sources.names import listed
from input_fns.sources.source import Part

_WORDS = {
    "train": r"train(?:ing)?|trn|trainval",
    # CoNLL-2003 calls its validation split testa.
    "validation": r"val|valid|validate|validation|dev|devel|development|eval|evaluation|testa",
    "test": r"test(?:ing)?|tst|tes|t10k|h[oe]ld.?out",
}
_SUFFIX = r"(?:sets?|data|dataset|images|imgs|split|[a-c])?"
_WORD = re.compile("|".join(f"(?P<{split}>(?:{one}){_SUFFIX})" for split, one in _WORDS.items()))
_LETTERS = re.compile(r"t10k|(?i:h[oe]ld[-_ ]out)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_GLUED = re.compile(
    r"(?i)(?P<train>train(ings?)?)|(?P<test>test(ing)?)|(?P<validation>valid(ation)?)"
)
_FILLER = re.compile(r"data|set|part|[\W\d_]")
_OTHER_CONTRAST = re.compile(r"(?i)control|prod(uction)?\b|development")  # than with training
_MOST_BESIDE_SPLITS = 30  # among more files, two with such names are a coincidence
_PREFERRED = {
    "train": ("train", "validation", "test"),
    "validation": ("validation", "test", "train"),
    "test": ("test", "validation", "train"),
}


def named_in(name: str) -> set[str]:
    """The splits that are words of a name, as in `hand_signs_test`, `TrainSet` or `eng.testb`."""
    found = (_WORD.fullmatch(word.lower()) for word in _LETTERS.findall(name))
    return {str(match.lastgroup) for match in found if match}


def best(splits: Iterable[str], part: Part) -> str:
    """The one that serves best for training, or for evaluation."""
    return min(splits, key=_PREFERRED[part].index)


@dataclasses.dataclass(frozen=True)
class Choice:
    kept: list[bool]  # for each file
    read: list[str]  # the names of files or folders
    left_out: list[str]
    doubtful: list[str]  # named just `test` or the like, but not plainly a split

    def warnings(self, where: str) -> list[str]:
        chosen = (
            f"{where}: holds several splits, so {listed(self.read, 3)} is read, and not "
            f"{listed(self.left_out, 5)}; to read another, name it"
        )
        merged = (
            f"{where}: {listed(self.doubtful, 3)} is read along with what lies beside it; if it is "
            "a split, name the others alone"
        )
        return [chosen] * bool(self.left_out) + [merged] * bool(self.doubtful)


def choose(paths: Sequence[Sequence[str]], part: Part) -> Choice:
    """The files that serve the part, wherever splits lie side by side. A path is its steps."""
    choice = Choice([True] * len(paths), [], [], [])

    def visit(indices: list[int], depth: int) -> None:
        entries = collections.defaultdict(list)
        for index in indices:
            entries[paths[index][depth] if paths[index][depth:] else ""].append(index)
        found = _splits_among(list(entries))
        chosen = best(found.values(), part) if found else None
        if not found and len(entries) <= _MOST_BESIDE_SPLITS and not all(map(named_in, entries)):
            bare = (name for name in entries if not without(name.partition(".")[0]))
            choice.doubtful.extend(name for name in bare if named_in(name) - {"train"})
        for name, inside in entries.items():
            if found:
                (choice.read if found.get(name) == chosen else choice.left_out).append(name)
            if found and found.get(name) != chosen:
                for index in inside:
                    choice.kept[index] = False
            elif name and len(inside) > 1:
                visit(inside, depth + 1)

    visit(list(range(len(paths))), 0)
    names = (choice.read, choice.left_out, choice.doubtful)
    return Choice(choice.kept, *(sorted(set(some) - {""}) for some in names))


def _splits_among(names: Sequence[str]) -> dict[str, str]:
    """By name, if the files or folders are plainly splits. A class may be `train`, or `dev`."""
    found = _marked(names) or _glued(names)
    splits, is_few = set(found.values()), len(names) <= _MOST_BESIDE_SPLITS
    if "train" not in splits and is_few and (rest := _training_beside(found, names)):
        return found | dict.fromkeys(rest, "train")
    kinds = {(_stem(name), split) for name, split in found.items()} if is_few else set()
    are_twins = len(dict(kinds)) < len(kinds)
    is_plain = "train" in splits and (are_twins or 2 * len(found) >= len(names))
    return found if len(splits) > 1 and (is_plain or len(found) == len(names)) else {}


def _marked(names: Sequence[str]) -> dict[str, str]:
    words = {name: own for name in names if (own := named_in(name))}
    # A word that all of them have, as blood_test_train and blood_test_val do, says little.
    shared = set.intersection(*words.values()) if words else set()
    words = {name: own - shared or own for name, own in words.items()}
    has_training = {"train"} in words.values()  # of which train_val is then a copy, with more
    return {
        name: best(own, "train")
        for name, own in words.items()
        if not (has_training and own > {"train"})
    }


def _glued(names: Sequence[str]) -> dict[str, str]:
    """Names such as `mnisttrain` and `mnisttest`, which differ in nothing else."""
    found = {name: str(word.lastgroup) for name in names if (word := _GLUED.search(name))}
    stems = {_stem(_GLUED.sub("", name)) for name in found}
    return found if len(stems) == 1 < len(set(found.values())) else {}


def _training_beside(found: Mapping[str, str], names: Sequence[str]) -> list[str]:
    """Files that need no such word, as `adult.data` needs none beside `adult.test`."""
    if "." not in "".join(found) or any(map(_OTHER_CONTRAST.search, names)):
        return []
    stems, others = set(map(_stem, found)), [name for name in names if name not in found]
    is_one_each = len(names) == len(set(found.values())) + 1
    return [name for name in others if is_one_each or _stem(name) in stems]


def _stem(name: str) -> str:
    """The same for `sales_2023.csv` and `Sales_test_data.csv`."""
    return _FILLER.sub("", without(name).lower())


def without(name: str) -> str:
    """What a name says besides its split: `hand_signs` of `hand_signs_test`."""
    rest = _LETTERS.sub(lambda word: "" if _WORD.fullmatch(word[0].lower()) else word[0], name)
    return rest.strip("-_. ")

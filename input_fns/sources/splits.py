"""The names of files and folders that divide a data set into training, validation and test."""

import re
from collections.abc import Iterable

from input_fns.sources.source import Part

_WORDS = {
    "train": r"train(?:ing)?|trn|trainval",
    "test": r"test(?:ing)?|tst|t10k|holdout|heldout",
    "validation": r"val|valid|validate|validation|dev|devel|development|eval|evaluation",
}
_SUFFIX = r"(?:sets?|data|dataset|images|imgs|split|[a-c])?"
_WORD = re.compile("|".join(f"(?P<{split}>(?:{one}){_SUFFIX})" for split, one in _WORDS.items()))
_LETTERS = re.compile(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PREFERRED = {"train": ("train", "validation", "test"), "test": ("test", "validation", "train")}


def named_in(name: str) -> set[str]:
    """The splits that are words of a name, as in `hand_signs_test`, `TrainSet` or `eng.testb`."""
    found = (_WORD.fullmatch(word.lower()) for word in _LETTERS.findall(name))
    return {str(match.lastgroup) for match in found if match}


def best(splits: Iterable[str], part: Part) -> str:
    """The one that serves best for training, or for evaluation."""
    return min(splits, key=_PREFERRED[part].index)

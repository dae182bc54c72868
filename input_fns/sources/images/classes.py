"""Which folders are classes, and which only wrap them or divide them into train and test."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence

from input_fns.sources.images.listing import Entry, left_out
from input_fns.sources.source import Part

_SPLIT = re.compile(
    r"(?:[a-z0-9]+[-_ ])?(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
    r"|(?P<validation>val|valid|validation|dev|eval))(?:[-_ ]?(?:set|data|images|\d+))?"
)
_PREFERRED = {"train": ("train", "validation", "test"), "test": ("test", "validation", "train")}


@dataclasses.dataclass(frozen=True)
class Arrangement:
    images: list[Entry]  # of the part; an image's first name is its class, unless it has only one
    warnings: list[str]
    label_warnings: list[str]  # of no concern when predicting


def label_of(image: Entry) -> str | None:
    return image.names[0] if len(image.names) > 1 else None


def arrange(images: list[Entry], folders: list[Entry], part: Part) -> Arrangement:
    warnings: list[str] = []
    loose: list[Entry] = []
    while chosen := _inner_folder(images, part):
        if _holds_splits(images):
            rest = [i for i in images if label_of(i) != chosen and not _split(label_of(i) or "")]
            warnings += left_out(rest, f"outside {chosen}/") + _stand_in(chosen, part)
        else:
            loose += [image.below(len(image.names) - 1) for image in images if not label_of(image)]
        images, folders = _inside(images, chosen), _inside(folders, chosen)
    used = _subfolders(images)
    images = loose + _part_within_classes(images, part)
    empty = [folder for folder in folders if len(folder.names) == 1 and folder.names[0] not in used]
    label_warnings = [
        *left_out([image for image in images if not label_of(image)], "in no class folder"),
        *left_out(empty, "a class folder with no images"),
    ]
    return Arrangement(images, warnings, label_warnings)


def spelling_warnings(labels: Iterable[str]) -> list[str]:
    spellings = collections.defaultdict(list)
    for label in sorted(set(labels)):
        spellings[label.casefold()].append(label)
    return [
        f"{one} and {other} count as two classes; --label_map={one}={other} joins them"
        for one, other, *_ in (group for group in spellings.values() if len(group) > 1)
    ]


def _split(name: str) -> str | None:
    match = _SPLIT.fullmatch(name.lower())
    return match.lastgroup if match else None


def _subfolders(images: Sequence[Entry]) -> list[str]:
    return sorted({image.names[0] for image in images if len(image.names) > 1})


def _inside(entries: Sequence[Entry], folder: str) -> list[Entry]:
    return [entry.below(1) for entry in entries if label_of(entry) == folder]


def _holds_splits(images: Sequence[Entry]) -> bool:
    """A folder named train may also be a class, beside car and plane."""
    names = _subfolders(images)
    splits = [name for name in names if _split(name)]
    if len({_split(name) for name in splits}) < 2:
        return False
    return splits == names or any(_subfolders(_inside(images, name)) for name in splits)


def _best_split(names: Sequence[str], part: Part) -> str:
    by_preference = (name for split in _PREFERRED[part] for name in names if _split(name) == split)
    return next(by_preference)


def _inner_folder(images: Sequence[Entry], part: Part) -> str | None:
    """The subfolder that the classes are in, or None if they are here."""
    names = _subfolders(images)
    if _holds_splits(images):
        return _best_split(names, part)
    return names[0] if len(names) == 1 and _subfolders(_inside(images, names[0])) else None


def _stand_in(chosen: str, part: Part) -> list[str]:
    is_fit = (_split(chosen) == "train") == (part == "train")
    return [] if is_fit else [f"there is no {part} folder, so {chosen}/ is read"]


def _part_within_classes(images: list[Entry], part: Part) -> list[Entry]:
    """For the arrangement cat/train, cat/test, dog/train, dog/test."""
    labelled = [image for image in images if label_of(image)]
    if not labelled or not all(len(i.names) > 2 and _split(i.names[1]) for i in labelled):
        return images
    chosen = _split(_best_split(sorted({image.names[1] for image in labelled}), part))
    return [image for image in images if not label_of(image) or _split(image.names[1]) == chosen]

"""Which folders are classes, and which only wrap them or divide them into train and test."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from input_fns.sources import splits
from input_fns.sources.images import split_folders
from input_fns.sources.images.listing import Entry, left_out
from input_fns.sources.images.split_folders import Tree
from input_fns.sources.names import listed, shown
from input_fns.sources.source import Part

_MOST_SPLITS = 4


@dataclasses.dataclass
class Arrangement:
    images: list[Entry]  # of the part; an image's first name is its class, unless it has only one
    notes: list[str] = dataclasses.field(default_factory=list)  # of which split was chosen
    warnings: list[str] = dataclasses.field(default_factory=list)
    label_warnings: list[str] = dataclasses.field(default_factory=list)  # not for predicting

    def choose(self, found: Mapping[str, str], part: Part) -> str:
        """Of names and their splits, the first that serves the part best. It says which."""
        split = splits.best(found.values(), part)
        chosen, *twins = (name for name in found if found[name] == split)
        if others := [name for name in found if found[name] != split]:
            self.notes.append(f"reading the split {shown(chosen)}, and not {listed(others, 5)}")
        if twins:
            self.warnings.append(f"left out {listed(twins, 5)}, since {shown(chosen)} is read")
        if (split == "train") != (part == "train"):
            self.warnings.append(f"there is no {part} split, so {shown(chosen)} is read")
        return chosen


def label_of(image: Entry) -> str | None:
    return image.names[0] if len(image.names) > 1 else None


def arrange(images: list[Entry], folders: list[Entry], part: Part, edition: int) -> Arrangement:
    result, loose = Arrangement([]), []
    while True:
        tree = split_folders.tree_of(images)
        names = sorted(tree.get((), ()))
        if edition > 1 and (moved := split_folders.named_with_classes(images, tree)):
            images = moved
        elif found := split_folders.among(tree, edition):
            chosen = _split_to_read(images, found, part, result)
            images, folders = _inside(images, chosen), _inside(folders, chosen)
        elif len(names) == 1 and (names[0],) in tree:
            loose += [image for image in images if not label_of(image)]
            images, folders = _inside(images, names[0]), _inside(folders, names[0])
        elif moved := split_folders.within_classes(images, tree, edition) or (
            split_folders.beside_classes(images, tree) if edition > 1 else None
        ):
            moved_to = sorted({image.names[0] for image in moved})
            found = {name: split for name in moved_to if (split := split_folders.split_of(name))}
            images = _inside(moved, _split_to_read(moved, found, part, result))
            folders = [folder for folder in folders if not split_folders.split_of(folder.names[0])]
            result.label_warnings += _hidden_classes(split_folders.tree_of(images), 1)
            break
        else:
            result.label_warnings += _hidden_classes(tree, 2) + _unlikely_classes(names)
            break
    used = set(map(label_of, images))
    empty = [folder for folder in folders if len(folder.names) == 1 and folder.names[0] not in used]
    result.images = loose + images
    result.label_warnings += [
        *left_out([image for image in result.images if not label_of(image)], "in no class folder"),
        *left_out(empty, "a class folder with no images"),
    ]
    return result


def _split_to_read(
    images: Sequence[Entry], found: Mapping[str, str], part: Part, result: Arrangement
) -> str:
    chosen = result.choose(found, part)
    rest = [image for image in images if label_of(image) not in found]
    result.warnings += left_out(rest, f"outside {chosen}/")
    return chosen


def _inside(entries: Sequence[Entry], folder: str) -> list[Entry]:
    return [entry.below(1) for entry in entries if label_of(entry) == folder]


def _hidden_classes(tree: Tree, folders: int) -> list[str]:
    """Warns where so many of a few folders have the same subfolders, as splits would."""
    names = sorted(tree.get((), ()))
    for group in itertools.combinations(names if len(names) <= _MOST_SPLITS else [], folders):
        shared = set.intersection(*(tree.get((name,), set()) for name in group))
        if len(words := sorted(name for name in shared if any(map(str.isalpha, name)))) > 1:
            return [
                f"the classes are {listed(names)}; if they should be {listed(words, 5)}, name the "
                f"folder {shown(group[0])} itself"
            ]
    return []


def _unlikely_classes(names: Sequence[str]) -> list[str]:
    """A train is a vehicle, and `valid` has `invalid`, but `test` is seldom a class."""
    bare = (name for name in names if split_folders.is_bare(name))
    return [
        f"the folder {shown(name)} is read as a class; if it is a split, move it elsewhere"
        for name in bare
        if name.lower() not in ("train", "valid", "development")
    ]

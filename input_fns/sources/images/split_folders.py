"""Which folders divide images into training, validation and test."""

import collections
import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from input_fns.sources import splits
from input_fns.sources.images.listing import Entry

Tree = Mapping[tuple[str, ...], set[str]]  # for each folder's names, those of its subfolders

_FILLER = re.compile(r"(?:data)?sets?|data|images?|imgs?|split|folder|\d{4}|[\W_]", re.I)
_UNLABELLED = re.compile(r"(?:.*[-_ ])?(?:pred(?:ict|ictions?)?|unlabell?ed|unsup|inference)", re.I)
_IN_EDITION_1 = re.compile(
    r"(?:[a-z0-9]+[-_ ])?(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
    r"|(?P<validation>val|valid|validation|dev|eval))(?:[-_ ]?(?:set|data|images|\d+))?"
)


def split_of(name: str, shared: Collection[str] = ()) -> str | None:
    """The one that a name stands for. `blood_test_train` has none, unless test is `shared`."""
    found = splits.named_in(name)
    found = found.difference(shared) or found
    return splits.best(found, "train") if found and not {"train", "test"} <= found else None


def is_bare(name: str) -> bool:
    """Whether it names a split and nothing else."""
    return bool(split_of(name)) and not _subject(name)


def tree_of(images: Iterable[Entry]) -> Tree:
    tree = collections.defaultdict(set)
    for folders in {image.names[:-1] for image in images}:
        for depth, name in enumerate(folders):
            tree[folders[:depth]].add(name)
    return dict(tree)


def among(tree: Tree, edition: int, parent: tuple[str, ...] = ()) -> dict[str, str]:
    """The split of each subfolder that is one, the likeliest first.

    A folder named train may also be a class, beside car and plane.
    """
    names = sorted(tree.get(parent, ()), key=lambda name: (len(name) * (edition > 1), name))
    shared = set.intersection(*map(splits.named_in, names)) if names else ()
    name_split = functools.partial(split_of, shared=shared) if edition > 1 else _split_in_edition_1
    found = {name: split for name in names if (split := name_split(name))}
    has_several = len(set(found.values())) > 1
    is_nested = any((*parent, name) in tree for name in found)
    if edition == 1:
        return found if has_several and (is_nested or len(found) == len(names)) else {}
    unlabelled = [name for name in names if name not in found and _UNLABELLED.fullmatch(name)]
    others = len(names) - len(found) - len(unlabelled)
    subjects = {name: _subject(name).strip("0123456789") for name in found}
    alike = {(subjects[name], split) for name, split in found.items()}
    if len(alike) > len(set(subjects.values())):  # as signs_train and signs_test are
        is_plain = is_nested or len(found) > others
    elif has_several:
        is_plain = is_nested and len(found) > others
    else:
        is_plain = len(alike) == 1 and not others and bool(unlabelled or (is_nested and names[1:]))
    return found if is_plain else {}


def named_with_classes(images: Sequence[Entry], tree: Tree) -> list[Entry] | None:
    """Turns cat_train and cat_test into train/cat and test/cat."""
    names = tree.get((), set())
    found = {name: split for name in names if (split := split_of(name)) and _subject(name)}
    classes = {name: splits.without(name) for name in found}
    if len(found) < len(names) or len(tree) > 1 or not 1 < len(set(classes.values())) < len(names):
        return None
    return [
        _moved(one, found[one.names[0]], classes[one.names[0]], *one.names[1:])
        if one.names[1:]
        else one
        for one in images
    ]


def beside_classes(images: Sequence[Entry], tree: Tree) -> list[Entry] | None:
    """Turns cat, beside test/cat, into train/cat."""
    names = tree.get((), set())
    found = {name for name in filter(split_of, names) if len(tree.get((name,), set()) & names) > 1}
    if not found:
        return None
    rest = "unsplit" if "train" in map(split_of, found) else "train"
    return [one if one.names[0] in found else _moved(one, rest, *one.names) for one in images]


def within_classes(images: Sequence[Entry], tree: Tree, edition: int) -> list[Entry] | None:
    """Turns cat/train and cat/test into train/cat and test/cat."""
    if edition == 1:
        labelled = [image.names for image in images if image.names[1:]]
        if not all(names[2:] and _split_in_edition_1(names[1]) for names in labelled):
            return None
        found = {names[:2]: str(_split_in_edition_1(names[1])) for names in labelled}
    else:
        found = {
            (*parent, name): split
            for parent in filter(None, tree)
            for name, split in among(tree, edition, parent).items()
        }
        for parent in filter(None, tree) if found else ():  # a class may lack all but one
            found |= {(*parent, n): str(split_of(n)) for n in filter(is_bare, tree[parent])}

    def moved(image: Entry) -> Entry:
        names = image.names
        for end in (end for end in range(2, len(names)) if names[:end] in found):
            return _moved(image, found[names[:end]], *names[: end - 1], *names[end:])
        return _moved(image, "train", *names)

    return list(map(moved, images)) if len(set(found.values())) > 1 else None


def _moved(image: Entry, *names: str) -> Entry:
    return dataclasses.replace(image, names=names)


def _subject(name: str) -> str:
    return _FILLER.sub("", splits.without(name)).casefold()


def _split_in_edition_1(name: str) -> str | None:
    match = _IN_EDITION_1.fullmatch(name.lower())
    return match.lastgroup if match else None

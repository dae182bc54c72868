"""The column of a table that gives its images, and the file that each of its cells means."""

import bisect
import collections
import functools
import os
import re
import unicodedata
from collections.abc import Collection, Sequence

import pyarrow as pa
import tensorflow as tf

from input_fns.sources import splits
from input_fns.sources.forms import PICTURE_NAME, of_images
from input_fns.sources.images import listing, split_folders
from input_fns.sources.images.file_types import HEAD_BYTES, image_format
from input_fns.sources.images.listing import Entry
from input_fns.sources.names import normalise
from input_fns.sources.tables import cells
from input_fns.sources.tables.chunk import Chunk

_TRIED_ROWS = 20
_ID_NAME = re.compile(r"id$|image|img|file|name|path|photo|picture")
_Key = tuple[str, ...]  # the last names of a path, however they are spelt


class ImageIndex:
    """The images under a folder, by every ending of their paths. It lists them on first use."""

    def __init__(self, folder: str, is_empty: bool = False) -> None:
        self.folder, self._is_empty = folder, is_empty

    @functools.cached_property
    def by_ending(self) -> dict[_Key, list[Entry]]:
        top, found = self.folder or ".", collections.defaultdict(list)
        for entry in () if self._is_empty else listing.list_entries(top, [top]):
            if not entry.is_folder and not entry.is_hidden and PICTURE_NAME.search(entry.path):
                image = Entry(entry.path if self.folder else entry.path[2:], entry.names)
                key = _key(entry.names)
                for start in range(len(key)):
                    found[key[start:]].append(image)
        return dict(found)

    @functools.cached_property
    def folder_names(self) -> set[str]:
        return {key[0] for key in self.by_ending if key[1:]}

    @functools.cached_property
    def folder_splits(self) -> set[str]:
        """Those that the folders have, if there are several."""
        found = set(filter(None, map(split_folders.split_of, self.folder_names)))
        return found if len(found) > 1 else set()


class Locator:
    """Finds the files of one table, whose cells may be paths from anywhere, bare names or ids."""

    def __init__(self, table: str, index: ImageIndex | None = None) -> None:
        self.folder = os.path.dirname(table)
        self._index = index or ImageIndex(self.folder)
        names = table[len(self._index.folder) :].split("/")
        self._steps = tuple(map(listing.plain, filter(None, names[:-1])))
        self.split = next(filter(None, map(split_folders.split_of, reversed(names))), None)
        self.is_submission = "submission" in names[-1].lower()

    def as_written(self, cell: str) -> str | None:
        path = os.path.join(self.folder, cell)
        try:
            return None if tf.io.gfile.stat(path).is_directory else path
        except tf.errors.OpError:
            return None

    def find(self, cell: str) -> list[str]:
        """The likeliest files: one, unless the cell is ambiguous or the file is missing."""
        if path := self.as_written(cell):
            return [path]
        plain = os.path.expanduser(cell.replace("\\", "/").removeprefix("file://"))
        if path := self.as_written(plain) or self.as_written(f"../{plain}"):
            return [path]
        names = [name for name in plain.split("/") if name not in ("", ".", "..")]
        key = _key(names) if names else ()
        for start in range(len(key)):
            if found := self._index.by_ending.get(key[start:]):
                # A file that is missing from cat/ is not the one of that name in dog/.
                if start and key[start - 1] in self._index.folder_names:
                    return []
                name = names[-1]
                return self._likeliest(self._near(found), name) or self._likeliest(found, name)
        return []

    def _likeliest(self, found: Sequence[Entry], name: str) -> list[str]:
        own, folder_splits = "test" if self.is_submission else self.split, self._index.folder_splits
        if own in folder_splits:
            found = [image for image in found if self._split_of(image) in (own, None)]
        best = own if own in folder_splits else splits.best(folder_splits or ["train"], "train")

        def rank(image: Entry) -> tuple[bool, bool]:
            is_exact = name in (image.names[-1], os.path.splitext(image.names[-1])[0])
            return self._split_of(image) == best, is_exact

        top = max(map(rank, found), default=None)
        return [image.path for image in found if rank(image) == top]

    def _near(self, found: Sequence[Entry]) -> Sequence[Entry]:
        """Those under the table's folder. They are sorted, and may be of a thousand folders."""
        first, stop = (
            search(found, self._steps, key=lambda image: image.names[: len(self._steps)])
            for search in (bisect.bisect_left, bisect.bisect_right)
        )
        return found[first:stop]

    def _split_of(self, image: Entry) -> str | None:
        found = filter(None, map(split_folders.split_of, reversed(image.names[:-1])))
        return next(found, None) if self._index.folder_splits else None


def likely_columns(chunk: Chunk, table: str, among: Sequence[str]) -> list[str]:
    """For a table of any kind, whose folder is searched only if it is full of images."""
    folder, is_alone = os.path.dirname(table), len(among) == 1
    index = ImageIndex(folder, is_empty=not (table and of_images(folder or ".")))
    return image_columns(chunk, Locator(table, index), among, sure=is_alone)


def image_columns(
    chunk: Chunk, locator: Locator, among: Collection[str], *, sure: bool
) -> list[str]:
    """Those that give images, by the first rows. Unless `sure` that one does, files must exist."""
    heads = {name: chunk.columns[name][:_TRIED_ROWS] for name in among}
    embedded = [name for name, head in heads.items() if _holds_images(head)]
    strings = {name: cells.as_strings(heads[name]) for name in heads if name not in embedded}
    texts = {name: cells.tidy(one).to_pylist() for name, one in strings.items() if one}
    named = [name for name, column in texts.items() if PICTURE_NAME.search(column[0])]

    def found(names: Sequence[str]) -> list[str]:
        counts = {name: sum(bool(locator.find(cell)) for cell in texts[name]) for name in names}
        return [name for name in names if counts[name] > len(texts[name]) / 2]

    if written := [name for name in named if locator.as_written(texts[name][0])] or embedded:
        return written
    if named:
        return found(named) or (named if sure else [])
    return found([name for name in texts if _may_be_ids(name, texts[name])]) if sure else []


def is_binary(array: pa.Array) -> bool:
    return array.type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _holds_images(head: pa.Array) -> bool:
    contents = filter(None, head.to_pylist() if is_binary(head) else ())
    return any(image_format("", content[:HEAD_BYTES]) for content in contents)


def _may_be_ids(name: str, column: Sequence[str]) -> bool:
    """Any column that counts from 1 would match images that are numbered."""
    is_named = _ID_NAME.search(normalise(name).removeprefix("unnamed"))
    is_code = not any(cell.isdigit() or " " in cell for cell in column)
    return len(set(column)) > len(column) / 2 and bool(is_named or is_code)


def _key(names: Sequence[str]) -> _Key:
    """Without the suffix, the case, and the zeros that a spreadsheet drops from a number."""
    *folders, name = (unicodedata.normalize("NFC", name).casefold() for name in names)
    stem = cells.canonical(PICTURE_NAME.sub("", name))
    return (*folders, stem.lstrip("0") if stem.isdigit() else stem)

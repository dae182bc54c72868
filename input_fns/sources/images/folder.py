"""A folder with tables in it: do its labels come from them, or from the names of its folders?"""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources import splits
from input_fns.sources.images import paths
from input_fns.sources.images.classes import Arrangement, label_of
from input_fns.sources.images.image_files import ImageFiles
from input_fns.sources.images.image_list import ImageList, texts_of
from input_fns.sources.images.listing import Entry, left_out
from input_fns.sources.images.named_labels import NamedLabels
from input_fns.sources.images.table import ImageTable
from input_fns.sources.names import flag
from input_fns.sources.source import EDITION, ColumnSpec, Layout, Part, Rows, Source

_ANSWERS = re.compile(r"submission|predictions?\b", re.I)
_USUAL = re.compile(r"(metadata|labels)\.", re.I)
_SHARD = re.compile(r"-\d+-of-\d+|^(part-)?\d+[-.].*parquet$")


class ImageFolder(Source):
    """Predicting needs no table, so it reads the image files, if there are any."""

    def __init__(self, files: ImageFiles, top: str, tables: Sequence[Entry], part: Part) -> None:
        self.name, self._files, self._tables, self._part = files.name, files, tables, part
        self._index = paths.ImageIndex(top)

    def fingerprint(self) -> str:
        return self._labelled.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        return self._labelled.survey(wanted)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        source = self._labelled if labelled else self.without_labels()
        return source.read(layout, labelled=labelled)

    def without_labels(self) -> Source:
        return self._files if self._files.found.images else self._labelled

    @functools.cached_property
    def _labelled(self) -> Source:
        files = self._files
        classes = {image.path: label for image in files.found.images if (label := label_of(image))}
        if len(set(classes.values())) < 2:
            return self._table(self._lists())
        try:
            table = self._table(lists := self._lists())
            if not files.found.notes and _are_splits(lists, table):
                files = dataclasses.replace(files, found=table.among(files.found))
            else:
                lists = list(table.lists)
            pairs = _pairs([one for one in lists if one.label], classes)
        except DataError as error:
            if files.options.text_column:
                raise
            return self._by_folders(self._files, f"the classes come from the folders; {error}")
        if not (label := table.lists[0].label):
            return self._by_folders(
                files, "the classes come from the folders, without --label_column"
            )
        if files.options.named_labels:
            return table
        if len(pairs) < len(classes) / 2:
            return self._by_folders(self._files, "it lists few of the images in the class folders")
        distinct = set(pairs)
        cells = {cell for _, cell in distinct}
        if len(distinct) == len(dict(distinct)) == len(cells):
            return NamedLabels(files.spec, files, files.options)
        if cells <= set(classes.values()):  # as in a file of predictions
            advice = f"{flag('label_column', label)} prefers it"
            return self._by_folders(files, f"it disagrees with the class folders; {advice}")
        return table

    def _by_folders(self, files: ImageFiles, why: str) -> Source:
        warnings = files.found.label_warnings + left_out(self._tables, why)
        files = dataclasses.replace(
            files, found=dataclasses.replace(files.found, label_warnings=warnings)
        )
        return NamedLabels(files.spec, files, files.options)

    def _table(self, lists: list[ImageList]) -> ImageTable:
        files = self._files
        chosen, found = self._one_table(self._of_the_part(lists)), Arrangement([])
        first = chosen[0]
        more = f" and {len(chosen) - 1:,} more" if chosen[1:] else ""
        found.notes.append(f"reading the images that are listed in {first.path}{more}")
        has_splits = files.found.notes or len(lists) > len(chosen)
        if (
            has_splits
            and first.locator.split
            and (first.locator.split == "train") != (self._part == "train")
        ):
            found.warnings.append(
                f"there is no {self._part} table with labels, so {first.path} is read"
            )
        elif self._has_own_images(lists):
            found.images = files.found.images
        return ImageTable(self.name, files.spec, chosen, files.options, self._part, EDITION, found)

    def _has_own_images(self, lists: Sequence[ImageList]) -> bool:
        """Whether no other split's table lists images from the same folder."""
        if _is_one_table(self._tables):
            return True
        in_folders = self._index.folder_splits
        return bool(in_folders) and {one.locator.split for one in lists} <= {None, *in_folders}

    def _of_the_part(self, lists: list[ImageList]) -> list[ImageList]:
        found = {one.locator.split for one in lists}
        if None in found and _is_one_table(lists):  # one in each class folder, be it named train
            return lists
        split = splits.best((one or "train" for one in found), self._part)
        return [one for one in lists if one.locator.split == (split if split in found else None)]

    def _one_table(self, lists: list[ImageList]) -> list[ImageList]:
        usual = [one for one in lists if _USUAL.match(os.path.basename(one.path))]
        for candidates in filter(_is_one_table, filter(None, (lists, usual))):
            return candidates
        names = ", ".join(one.path for one in lists[:5])
        raise DataError(f"{self._files.spec}: several tables list images ({names}); name one")

    def _lists(self) -> list[ImageList]:
        """The tables that list images. Those with labels, if there are such."""
        lists, faults = [], []
        for entry in self._tables:
            try:
                one = ImageList(entry.path, self._files.options, self._part, EDITION, self._index)
                if not _ANSWERS.search(entry.names[-1]) and one.column:
                    lists.append(one)
            except DataError as fault:
                faults.append((entry, fault))
        for entry, error in faults:  # a damaged shard, or the table of a split
            if any(_is_one_table([entry, one]) for one in lists):
                raise error
        if not lists:
            raise faults[0][1] if faults else DataError(f"{self._files.spec}: no table has labels")
        labelled = [one for one in lists if one.label]
        return labelled or [one for one in lists if one.other_columns] or lists


def _are_splits(lists: Sequence[ImageList], table: ImageTable) -> bool:
    """Whether the tables, or a column, say which images are for training and which are not."""
    named = {one.locator.split or "train" for one in lists}
    return (len(named) > 1 and len(table.lists) < len(lists)) or bool(table.split_cell)


def _is_one_table(tables: Sequence[Entry | ImageList]) -> bool:
    """Whether they are shards, or have one name in several folders."""
    names = {os.path.basename(table.path) for table in tables}
    return len(names) == 1 or all(map(_SHARD.search, names))


def _pairs(lists: Sequence[ImageList], classes: dict[str, str]) -> list[tuple[str, str]]:
    """The class folder and the label cell of each image that has both."""
    by_path = {os.path.normpath(path): label for path, label in classes.items()}
    return [
        (by_path[path], cell)
        for one in lists
        for chunk in one.table.chunks()
        for meant, cell in zip(
            one.files(chunk, one.column), texts_of(chunk, one.label or ""), strict=True
        )
        if len(meant) == 1 and (path := os.path.normpath(meant[0])) in by_path
    ]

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
        source = self._labelled if labelled or not self._files.found.images else self._files
        return source.read(layout, labelled=labelled)

    @functools.cached_property
    def _labelled(self) -> Source:
        files = self._files
        classes = {image.path: label for image in files.found.images if (label := label_of(image))}
        has_classes = len(set(classes.values())) > 1
        try:
            table = self._table()
            pairs = _pairs(table.lists, classes) if has_classes and table.lists[0].label else []
        except DataError as error:
            if not has_classes or files.options.text_column:
                raise
            return self._by_folders(f"the classes come from the folders; {error}")
        if not has_classes or (files.options.named_labels and table.lists[0].label):
            return table
        if not table.lists[0].label:
            return self._by_folders("the classes come from the folders, without --label_column")
        if len(pairs) < len(classes) / 2:
            return self._by_folders("it lists few of the images in the class folders")
        distinct = set(pairs)
        agrees = len(distinct) == len(dict(distinct)) == len({cell for _, cell in distinct})
        return NamedLabels(files.spec, files, files.options) if agrees else table

    def _by_folders(self, why: str) -> Source:
        files = self._files
        warnings = files.found.label_warnings + left_out(self._tables, why)
        files = dataclasses.replace(
            files, found=dataclasses.replace(files.found, label_warnings=warnings)
        )
        return NamedLabels(files.spec, files, files.options)

    def _table(self) -> ImageTable:
        files, lists = self._files, self._lists()
        found = Arrangement([])
        # Unless the folders are splits too, another table may list the other images.
        if files.found.notes or len(self._tables) == 1 or _is_one_table(self._tables):
            found.images = files.found.images
        by_split = {one.locator.split for one in lists}
        if by_split != {None} and not (None in by_split and _is_one_table(lists)):
            split = splits.best((one or "train" for one in by_split), self._part)
            chosen = [one for one in lists if one.locator.split == split]
            lists = chosen or [one for one in lists if not one.locator.split]
            if (split == "train") != (self._part == "train") and (
                by_split - {split} or files.found.notes
            ):
                found.images = []
                found.warnings.append(
                    f"there is no {self._part} table with labels, so {lists[0].path} is read"
                )
        if not _is_one_table(lists):
            usual = [one for one in lists if _USUAL.match(os.path.basename(one.path))]
            if not usual or not _is_one_table(usual):
                names = ", ".join(one.path for one in lists[:5])
                raise DataError(f"{files.spec}: several tables list images ({names}); name one")
            lists = usual
        more = f" and {len(lists) - 1:,} more" if lists[1:] else ""
        found.notes.append(f"reading the images that are listed in {lists[0].path}{more}")
        return ImageTable(self.name, files.spec, lists, files.options, self._part, EDITION, found)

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

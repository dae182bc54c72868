"""The files that a path, a folder, a glob or an archive stands for."""

import dataclasses
import logging
import os
import re
import time
from collections.abc import Iterator

import tensorflow as tf

from input_fns import compression, files
from input_fns.errors import DataError
from input_fns.sources import STDIN, archives, splits
from input_fns.sources.forms import ARCHIVE_NAME
from input_fns.sources.names import listed
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables import decoding, delta, walk, workbooks
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.walk import ALSO_TEXT, File

_ARCHIVE_DEPTH = 2
_SECONDS_BETWEEN_NOTES = 5

_log = logging.getLogger(__name__)


class DataFiles:
    """`spec` is a file, a folder, a glob, an archive, or "-" for standard input."""

    def __init__(self, spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> None:
        self.name, self.where = _short_name(spec), "stdin" if spec == STDIN else spec
        self.options, self._wanted, self._part = options, wanted, part
        self._left_out: list[str] = []
        self._warnings: list[str] = []
        self.all = self._find(spec)

    def digest(self) -> str:
        return files.digest(file.path for file in self.all)

    def requests(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[ReadRequest]:
        """One for each file, in order."""
        for warning in self._warnings:
            warn(warning)
        noted = time.monotonic()
        for done, file in enumerate(self.all):
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                _log.info("Reading %s: file %s", self.where, f"{done:,} of {len(self.all):,}")
            yield self.request(file, trained, labelled, warn)

    def request(
        self, file: File, trained: Layout | None, labelled: bool, warn: Warn
    ) -> ReadRequest:
        start = decoding.read_start(file.path, file.name)
        request = ReadRequest(
            file.path, file.name, start, self.options, trained, labelled, warn, self._wanted
        )
        return workbooks.sheet(request, self._part) if workbooks.is_one(start) else request

    def _find(self, spec: str) -> list[File]:
        archive, inner = archives.divided(spec)
        if inner and (folder := archives.unpacked(archive)):
            try:
                inside = walk.matches(folder + inner, self._wanted.edition)
            except DataError as error:
                raise DataError(str(error).replace(folder, archive)) from error
            found = [dataclasses.replace(f, name=archive + f.path[len(folder) :]) for f in inside]
        else:
            found = walk.matches(spec, self._wanted.edition)
        found = self._chosen_under(found, len(found) == 1) if found[0].steps else found
        for _ in range(_ARCHIVE_DEPTH):
            found = self._unpacked(found)
        if self._left_out:
            self._warnings.insert(0, f"{spec}: left out {listed(self._left_out, 5)}, as not data")
        return found

    def _unpacked(self, found: list[File]) -> list[File]:
        """With the files of archives in their place, unless there is other data beside them."""
        packed = [file for file in found if not file.steps or ARCHIVE_NAME.search(file.name)]
        if len(packed) < len(found):
            self._left_out += [file.steps[-1] for file in packed]
            return [file for file in found if not ARCHIVE_NAME.search(file.name)]
        tops = [File(archives.unpacked(f.path, f.name) or "", f.name, f.steps) for f in packed]
        return self._chosen_under(tops, True) if all(top.path for top in tops) else found

    def _chosen_under(self, tops: list[File], are_named: bool) -> list[File]:
        for also in [ALSO_TEXT] if self._wanted.label_kind is None else [(), ALSO_TEXT]:
            left_out: list[str] = []
            if found := [
                f for top in tops for f in walk.data_under(top, left_out, also, are_named)
            ]:
                self._left_out += left_out
                return self._of_the_part(found)
        only = f", only {listed(left_out, 5)}" if left_out else ""
        raise DataError(f"{self.where}: holds no data files{only}")

    def _of_the_part(self, found: list[File]) -> list[File]:
        """Without other splits, and without what a Delta table has deleted."""
        # A file of code or prose may be named test or train, and be no split.
        steps = [file.steps[: -1 if file.name.endswith(ALSO_TEXT) else None] for file in found]
        choice = splits.choose(steps, self._part)
        if self._wanted.edition == 1:
            if choice.left_out or tf.io.gfile.exists(os.path.join(self.where, delta.LOG)):
                self._warnings.append(
                    f"{self.where}: all its files are read together, as this run always did, even "
                    "those of other splits or of deleted rows; to read fewer, name them"
                )
            return found
        self._warnings += choice.warnings(self.where)
        live = delta.live_files([file.path for file in found])
        kept = [
            f for f, is_kept in zip(found, choice.kept, strict=True) if is_kept and f.path in live
        ]
        if not kept:
            raise DataError(f"{self.where}: is a Delta table with no rows left in it")
        # A folder such as split=train gives no column.
        read = {name: name.replace("=", "-") for name in choice.read}
        return [dataclasses.replace(f, steps=tuple(read.get(s, s) for s in f.steps)) for f in kept]


def _short_name(spec: str) -> str:
    """`data/Adult.csv.gz` is `Adult`, and `shards/part-*.csv` is `part`."""
    for part in reversed(spec.split("/")):
        stem = os.path.splitext(compression.SUFFIX.sub("", part))[0]
        if name := re.sub(r"[^\w.-]+", "-", stem).strip("-_.")[:60]:
            return name
    return "stdin" if spec == STDIN else "data"

"""The files that a path, a folder, a glob or an archive stands for."""

import contextlib
import dataclasses
import logging
import os
import re
import shutil
import stat
import sys
import tempfile
import time
import urllib.parse
import weakref
from collections.abc import Iterator
from typing import IO

import tensorflow as tf

from input_fns import compression, files, scratch
from input_fns.errors import DataError
from input_fns.sources import STDIN, archives, splits
from input_fns.sources.forms import ARCHIVE_NAME
from input_fns.sources.names import listed
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables import decoding, delta, workbooks
from input_fns.sources.tables.chunk import ReadRequest

_NOT_DATA = re.compile(
    r"[._~].*|.*~|thumbs\.db|desktop\.ini|dataset_infos?\.json|features\.json|(sha|md)\d+sums?"
    r"|(readme|licen[cs]e|copying|notice|changelog|citation)([._-].*)?"
    r"|.*\.(md|rst|pdf|html?|docx?|names|crc|md5|sha\d*|py|ipynb|r|sh|ya?ml|log|bak|tmp|png|jpe?g)",
    re.IGNORECASE,
)
# Left out beside tables, but in a corpus they are what there is to learn from.
_ALSO_TEXT = (".md", ".rst", ".py", ".r", ".sh", ".log", ".yaml", ".yml")
_ARCHIVE_DEPTH = 2
_SECONDS_BETWEEN_NOTES = 5

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class File:
    path: str
    name: str  # what messages call it
    steps: tuple[str, ...] = ()  # the folders that lead to it from what --data names, and itself
    spool: IO[bytes] | None = None  # keeps the copy of a pipe from being deleted

    @property
    def partition(self) -> tuple[tuple[str, str], ...]:
        """The columns that Spark, Hive and pandas move into folders' names, as in `year=2024/`."""
        pairs = (re.fullmatch("([^=]+)=(.*)", urllib.parse.unquote(s)) for s in self.steps[:-1])
        found = ((pair[1], pair[2]) for pair in pairs if pair)
        return tuple((k, "" if v == "__HIVE_DEFAULT_PARTITION__" else v) for k, v in found)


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
                _log.info(
                    "Reading %s: file %s of %s", self.where, f"{done:,}", f"{len(self.all):,}"
                )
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
        if spec == STDIN:
            return self._unpacked([_spool(sys.stdin.buffer, "stdin")])
        if os.path.exists(spec) and stat.S_ISFIFO(os.stat(spec).st_mode):
            with open(spec, "rb") as pipe:
                return self._unpacked([_spool(pipe, spec)])
        paths, pattern = files.resolve(spec), os.path.expanduser(spec)
        if paths == [pattern] and not tf.io.gfile.isdir(pattern):
            return self._unpacked([File(pattern, spec)])
        # The folders that wildcards stand for are steps too. Edition 1 took only the last.
        fixed = os.path.dirname(re.split(r"[*?\[]", pattern)[0])
        is_deep = paths != [pattern] and self._wanted.edition > 1
        depth = len([step for step in pattern[len(fixed) :].split("/") if step]) if is_deep else 1
        tops = [File(path, path, tuple(path.rstrip("/").split("/")[-depth:])) for path in paths]
        shown = [top for top in tops if not any(step[0] in "._" for step in top.steps[:-1])]
        return self._unpacked(self._data_under(shown or tops))

    def _unpacked(self, found: list[File]) -> list[File]:
        """With the files of archives in their place, unless there is other data beside them."""
        for _ in range(_ARCHIVE_DEPTH):
            packed = [file for file in found if not file.steps or ARCHIVE_NAME.search(file.name)]
            if len(packed) < len(found):
                self._left_out += [file.steps[-1] for file in packed]
                found = [file for file in found if not ARCHIVE_NAME.search(file.name)]
                break
            folders = [archives.unpacked(file.path, file.name) for file in packed]
            if not all(folders):
                break
            pairs = zip(folders, packed, strict=True)
            found = self._data_under(
                [File(str(at), one.name, one.steps) for at, one in pairs], True
            )
        if self._left_out:
            self._warnings.append(
                f"{self.where}: left out {listed(self._left_out, 5)}, as not data"
            )
        return found if self._wanted.edition == 1 else self._of_the_part(found)

    def _of_the_part(self, found: list[File]) -> list[File]:
        live = delta.live_files([file.path for file in found if file.steps])
        found = [file for file in found if not file.steps or file.path in live]
        if not found:
            raise DataError(f"{self.where}: is a Delta table with no rows left in it")
        # A file of code or prose may be named test or train, and be no split.
        steps = [file.steps[: -1 if file.name.endswith(_ALSO_TEXT) else None] for file in found]
        choice = splits.choose(steps, self._part)
        if choice.left_out:
            self._warnings.append(choice.note(self.where))
        return [file for file, is_kept in zip(found, choice.kept, strict=True) if is_kept]

    def _data_under(self, tops: list[File], are_archives: bool = False) -> list[File]:
        is_named = are_archives or len(tops) == 1
        for also in [_ALSO_TEXT] if self._wanted.label_kind is None else [(), _ALSO_TEXT]:
            left_out: list[str] = []
            if found := [file for top in tops for file in _walk(top, left_out, also, is_named)]:
                self._left_out += left_out
                return found
        only = f", only {listed(left_out, 5)}" if left_out else ""
        raise DataError(f"{self.where}: holds no data files{only}")


def _walk(
    entry: File, left_out: list[str], also: tuple[str, ...], is_named: bool = False
) -> Iterator[File]:
    base = os.path.basename(entry.path.rstrip("/"))
    is_folder = tf.io.gfile.isdir(entry.path)
    is_run = is_folder and files.is_run_folder(entry.path)
    judged = os.path.splitext(base)[0] if base.lower().endswith(also) else base
    if is_run or (_NOT_DATA.fullmatch(judged) and not (is_named and is_folder)):
        left_out += [] if base in (delta.LOG, "_change_data", "__MACOSX") else [base]
    elif not is_folder:
        yield entry
    else:
        for step in files.list_folder(entry.path):
            path, name = os.path.join(entry.path, step), os.path.join(entry.name, step)
            yield from _walk(File(path, name, (*entry.steps, step)), left_out, also)


def _spool(pipe: IO[bytes], name: str) -> File:
    """Telling a format, and reading Parquet at all, takes more than one pass."""
    stack = contextlib.ExitStack()
    private = stack.enter_context(scratch.folder())
    copy = tempfile.NamedTemporaryFile(dir=private, delete=False)  # noqa: SIM115
    weakref.finalize(copy, stack.close)
    shutil.copyfileobj(pipe, copy)
    copy.flush()
    return File(copy.name, name, spool=copy)


def _short_name(spec: str) -> str:
    """`data/Adult.csv.gz` is `Adult`, and `shards/part-*.csv` is `part`."""
    for part in reversed(spec.split("/")):
        stem = os.path.splitext(compression.SUFFIX.sub("", part))[0]
        if name := re.sub(r"[^\w.-]+", "-", stem).strip("-_.")[:60]:
            return name
    return "stdin" if spec == STDIN else "data"

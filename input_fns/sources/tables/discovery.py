"""The files that a path, a folder or a glob stands for."""

import dataclasses
import logging
import os
import re
import shutil
import stat
import sys
import tempfile
import urllib.parse
from collections.abc import Iterator
from typing import IO

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources import STDIN
from input_fns.sources.names import listed
from input_fns.sources.source import Layout, ModelsFor, ReaderOptions
from input_fns.sources.stream import Warn
from input_fns.sources.tables.chunk import ReadRequest

_NOT_DATA = re.compile(
    r"[._~].*|.*~|thumbs\.db|desktop\.ini|dataset_infos?\.json|features\.json|(sha|md)\d+sums?"
    r"|(readme|licen[cs]e|copying|notice|changelog|citation)([._-].*)?"
    r"|.*\.(md|rst|pdf|html?|docx?|names|crc|md5|sha\d*|py|ipynb|r|sh|ya?ml|log|bak|tmp|png|jpe?g)",
    re.IGNORECASE,
)

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class File:
    path: str
    name: str  # what messages call it
    # The columns that Spark, Hive and pandas move into the names of folders, as in `year=2024/`.
    partition: tuple[tuple[str, str], ...] = ()
    spool: IO[bytes] | None = None  # keeps the copy of a pipe from being deleted


class DataFiles:
    """`spec` is a file, a folder, a glob, or "-" for standard input.

    `also` lists endings that count as data here, though they would not in a folder of tables.
    """

    def __init__(
        self, spec: str, options: ReaderOptions, models_for: ModelsFor, also: tuple[str, ...] = ()
    ) -> None:
        self.name, self.where = _short_name(spec), "stdin" if spec == STDIN else spec
        self.all, self.options, self._models_for = _find(spec, also), options, models_for

    def digest(self) -> str:
        return files.digest(file.path for file in self.all)

    def requests(self, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[ReadRequest]:
        for file in self.all:
            yield ReadRequest(
                file.path, file.name, self.options, trained, labelled, warn, self._models_for
            )


def _find(spec: str, also: tuple[str, ...]) -> list[File]:
    if spec == STDIN:
        return [_spool(sys.stdin.buffer, "stdin")]
    if os.path.exists(spec) and stat.S_ISFIFO(os.stat(spec).st_mode):
        with open(spec, "rb") as pipe:
            return [_spool(pipe, spec)]
    paths = files.resolve(spec)
    if paths == [os.path.expanduser(spec)] and not tf.io.gfile.isdir(paths[0]):
        return [File(paths[0], spec)]
    left_out: list[str] = []
    found = [file for path in paths for file in _walk(path, (), left_out, also, len(paths) == 1)]
    if not found:
        only = f", only {listed(left_out, 5)}" if left_out else ""
        raise DataError(f"{spec}: holds no data files{only}")
    if left_out:
        _log.warning("%s: left out %s, as not data", spec, listed(left_out, 5))
    common = len(spec.rpartition("/")[0] if len(paths) > 1 else paths[0])
    words = {word for file in found for word in re.findall("[a-z]+", file.path[common:].lower())}
    if "train" in words and words & {"test", "dev", "val", "valid", "validation"}:
        names = listed([file.path[common:].lstrip("/") for file in found], 5)
        cause = "training and test files are read together as one data set"
        _log.warning("%s: %s (%s); name one of them", spec, cause, names)
    return found


def _walk(
    path: str,
    partition: tuple[tuple[str, str], ...],
    left_out: list[str],
    also: tuple[str, ...],
    named: bool = False,
) -> Iterator[File]:
    base = os.path.basename(path.rstrip("/"))
    is_folder = tf.io.gfile.isdir(path)
    is_run = is_folder and files.is_run_folder(path)
    judged = os.path.splitext(base)[0] if base.lower().endswith(also) else base
    if is_run or (_NOT_DATA.fullmatch(judged) and not (named and is_folder)):
        left_out.append(base)
    elif not is_folder:
        yield File(path, path, partition)
    else:
        if pair := re.fullmatch("([^=]+)=(.*)", urllib.parse.unquote(base)):
            value = "" if pair[2] == "__HIVE_DEFAULT_PARTITION__" else pair[2]
            partition = (*partition, (pair[1], value))
        with files.read_errors(path):
            entries = sorted(tf.io.gfile.listdir(path))
        for entry in entries:
            yield from _walk(os.path.join(path, entry.rstrip("/")), partition, left_out, also)


def _spool(pipe: IO[bytes], name: str) -> File:
    """Telling a format, and reading Parquet at all, takes more than one pass."""
    copy = tempfile.NamedTemporaryFile(prefix="input_fns-")  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)
    copy.flush()
    return File(copy.name, name, spool=copy)


def _short_name(spec: str) -> str:
    """`data/Adult.csv.gz` is `Adult`, and `shards/part-*.csv` is `part`."""
    for part in reversed(spec.split("/")):
        stem = os.path.splitext(re.sub(r"(?i)\.gz$", "", part))[0]
        if name := re.sub(r"[^\w.-]+", "-", stem).strip("-_.")[:60]:
            return name
    return "stdin" if spec == STDIN else "data"

"""The data files that a path, a glob or a pipe leads to, without the notes and junk among them."""

import contextlib
import dataclasses
import glob
import os
import re
import shutil
import stat
import sys
import tempfile
import urllib.parse
import weakref
from collections.abc import Collection, Iterator
from typing import IO

import tensorflow as tf

from input_fns import files, scratch
from input_fns.sources import STDIN
from input_fns.sources.tables import delta

_NOT_DATA = re.compile(
    r"[._~].*|.*~|thumbs\.db|desktop\.ini|dataset_infos?\.json|features\.json|(sha|md)\d+sums?"
    r"|(readme|licen[cs]e|copying|notice|changelog|citation)([._-].*)?"
    r"|.*\.(md|rst|pdf|html?|docx?|names|crc|md5|sha\d*|py|ipynb|r|sh|ya?ml|log|bak|tmp|png|jpe?g)",
    re.IGNORECASE,
)
# Left out beside tables, but in a corpus they are what there is to learn from.
ALSO_TEXT = (".md", ".rst", ".py", ".r", ".sh", ".log", ".yaml", ".yml")
_UNREMARKABLE = (delta.LOG, "_change_data", "__MACOSX")


@dataclasses.dataclass(frozen=True)
class File:
    path: str
    name: str  # what messages call it
    steps: tuple[str, ...] = ()  # the folders that lead to it from what --data names, and itself
    spool: IO[bytes] | None = None  # keeps the copy of a pipe from being deleted

    def partition(self, needed: Collection[str] = ()) -> tuple[tuple[str, str], ...]:
        """The columns that Spark, Hive and pandas move into folders' names, as in `year=2024/`.

        Above what --data names, only those that are `needed` count.
        """
        above = [step for step in self.name.split("/")[:-1] if step.partition("=")[0] in needed]
        folders = map(urllib.parse.unquote, [*above, *self.steps[:-1]])
        pairs = (re.fullmatch("([^=]+)=(.*)", folder) for folder in folders)
        found = ((pair[1], pair[2]) for pair in pairs if pair)
        return tuple((k, "" if v == "__HIVE_DEFAULT_PARTITION__" else v) for k, v in found)


def matches(spec: str, edition: int) -> list[File]:
    """The files and folders that it names. One that is named outright has no steps, if a file."""
    if spec == STDIN:
        return [_spool(sys.stdin.buffer, "stdin")]
    if os.path.exists(spec) and stat.S_ISFIFO(os.stat(spec).st_mode):
        with open(spec, "rb") as pipe:
            return [_spool(pipe, spec)]
    pattern = os.path.expanduser(spec)
    deep = glob.glob(pattern, recursive=True) if "**" in pattern and edition > 1 else []
    paths = sorted(filter(os.path.isfile, set(deep))) or files.resolve(spec)
    if paths == [pattern] and not tf.io.gfile.isdir(pattern):
        return [File(pattern, spec)]

    def steps(path: str) -> tuple[str, ...]:
        """The folders that wildcards stand for are steps too. Edition 1 took only the last."""
        wild = (path if deep else pattern)[len(files.fixed_folder(pattern)) :].strip("/")
        depth = len(re.split("/+", wild)) if path != pattern and edition > 1 else 1
        return tuple(path.rstrip("/").split("/")[-depth:])

    found = [File(path, path, steps(path)) for path in paths]
    visible = [one for one in found if not any(s.startswith((".", "_")) for s in one.steps[:-1])]
    return visible or found


def data_under(
    entry: File, left_out: list[str], also: tuple[str, ...], is_named: bool = False
) -> Iterator[File]:
    """`also` has endings that count as data here. Other names are added to `left_out`."""
    base = os.path.basename(entry.path.rstrip("/"))
    is_folder = tf.io.gfile.isdir(entry.path)
    is_run = is_folder and files.is_run_folder(entry.path)
    judged = os.path.splitext(base)[0] if base.lower().endswith(also) else base
    if is_run or (_NOT_DATA.fullmatch(judged) and not (is_named and is_folder)):
        left_out += [] if base in _UNREMARKABLE else [base]
    elif not is_folder:
        yield entry
    else:
        for step in files.list_folder(entry.path):
            path, name = os.path.join(entry.path, step), os.path.join(entry.name, step)
            yield from data_under(File(path, name, (*entry.steps, step)), left_out, also)


def _spool(pipe: IO[bytes], name: str) -> File:
    """Telling a format, and reading Parquet at all, takes more than one pass."""
    stack = contextlib.ExitStack()
    private = stack.enter_context(scratch.folder())
    copy = tempfile.NamedTemporaryFile(dir=private, delete=False)  # noqa: SIM115
    weakref.finalize(copy, stack.close)
    shutil.copyfileobj(pipe, copy)
    copy.flush()
    return File(copy.name, name, spool=copy)

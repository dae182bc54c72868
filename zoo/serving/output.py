"""Predictions as JSON Lines or CSV, or in a format of their head's own."""

import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator

import tensorflow as tf

from hooks.files import replacing
from input_fns import files
from zoo.base.errors import ZooError
from zoo.serving.columns import Batch, csv_columns, csv_header, csv_lines
from zoo.serving.columns import json_lines as json_lines
from zoo.storage.folder import is_local

_SUFFIXES = (".jsonl", ".ndjson", ".csv")


def check(path: str, data: str, own_suffix: str | None, *, reads_tables: bool) -> None:
    """Refuses, before any work is done, a path that could not or must not be written."""
    if not path.lower().endswith((*_SUFFIXES, *filter(None, [own_suffix]))):
        suffixes = f"{own_suffix}, " * bool(own_suffix) + ".jsonl or .csv"
        raise ZooError(f"--output={path}: must end in {suffixes}, which chooses the format")
    folder = os.path.dirname(path) or "."
    if tf.io.gfile.isdir(path):
        raise ZooError(f"--output={path}: is a folder; name a file")
    if is_local(path) and not os.path.isdir(folder):
        raise ZooError(f"--output={path}: {folder} is no folder; {files.suggest_path(folder)}")
    if is_local(path) and not os.access(folder, os.W_OK):
        raise ZooError(f"--output={path}: {folder} cannot be written to; name another folder")
    if reads_tables and tf.io.gfile.exists(path) and _is_read(path, data):
        raise ZooError(f"--output={path}: is read as --data, and would be lost; name another file")


def write(path: str, batches: Iterable[Batch]) -> int:
    """Writes the file whole or not at all, and returns the number of predictions.

    For a head's own format, each of them brings its `text`.
    """
    is_csv, is_own = path.lower().endswith(".csv"), not path.lower().endswith(_SUFFIXES)
    path = os.path.realpath(path) if is_local(path) else path
    # Hidden, so that no reader of the folder takes it for data.
    temporary = f"{path.removesuffix(os.path.basename(path))}.{uuid.uuid4().hex}.tmp"
    sizes: list[int] = []
    columns: dict[str, None] = {}
    # A CSV's header needs every row: an id may first come late in the data.
    with tempfile.TemporaryFile() as held:
        for batch in filter(len, batches):
            sizes.append(len(batch))
            if is_csv:
                pickle.dump(cells := csv_columns(batch), held)
                columns |= dict.fromkeys(cells)
            else:
                pickle.dump(_own_text(batch) if is_own else json_lines(batch), held)
        held.seek(0)
        names = sorted(columns, key=lambda name: name != "id")
        with replacing(path, temporary), tf.io.gfile.GFile(temporary, "wb") as file:
            file.write(csv_header(names) if names else "")  # a GFile opens at its first write
            for part in (pickle.load(held) for _ in sizes):
                text = csv_lines(names, part) if is_csv else part
                file.write(text.encode(errors="backslashreplace"))
    return sum(sizes)


def _own_text(batch: Batch) -> str:
    assert isinstance(batch, list)
    return "".join(one["text"] for one in batch)


def _is_read(path: str, data: str) -> bool:
    if data == "-":
        try:
            return os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(path))
        except OSError:
            return False
    if data.startswith(("tfds:", "sample:")):
        return False
    return any(_same(path, one) for match in files.resolve(data) for one in _files_in(match))


def _files_in(path: str) -> Iterator[str]:
    if not tf.io.gfile.isdir(path):
        yield path
        return
    for folder, _, names in tf.io.gfile.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def _same(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return one.removeprefix("file://") == other.removeprefix("file://")

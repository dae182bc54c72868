"""Predictions as JSON Lines or CSV, or in a format of their head's own."""

import csv
import json
import os
import re
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import tensorflow as tf

from hooks.files import replacing
from input_fns import files
from zoo.base.errors import ZooError
from zoo.storage.folder import is_local

_SUFFIXES = (".jsonl", ".ndjson", ".csv")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")

Batches = Iterable[list[dict[str, Any]]]


def json_lines(batch: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in batch)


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


def write(path: str, batches: Batches) -> int:
    """Writes the file whole or not at all, and returns the number of predictions.

    For a head's own format, each of them brings its `text`.
    """
    is_csv, is_own = path.lower().endswith(".csv"), not path.lower().endswith(_SUFFIXES)
    path = os.path.realpath(path) if is_local(path) else path
    # Hidden, so that no reader of the folder takes it for data.
    temporary = f"{path.removesuffix(os.path.basename(path))}.{uuid.uuid4().hex}.tmp"
    count = 0
    columns: dict[str, None] = {}
    # A CSV's header needs every row: an id may first come late in the data.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as held:
        for batch in batches:
            count += len(batch)
            if is_csv:
                batch = [dict(_cells(one)) for one in batch]
                columns |= {name: None for row in batch for name in row}
            held.write("".join(one["text"] for one in batch) if is_own else json_lines(batch))
        held.seek(0)
        with replacing(path, temporary), tf.io.gfile.GFile(temporary, "w") as file:
            file.write("")  # a GFile opens at its first write
            if is_csv and count:
                _write_csv(file, sorted(columns, key=lambda name: name != "id"), held)
            while text := held.read(1 << 20):
                file.write(text)
    return count


def _write_csv(file: IO[str], columns: list[str], rows: Iterable[str]) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, columns))
    for row in map(json.loads, rows):
        writer.writerow(_inert(row.get(name, "")) for name in columns)


def _cells(prediction: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in prediction.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + name, value


def _inert(cell: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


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

"""Delta tables, whose folders keep the files of deleted and rewritten rows beside the live ones."""

import functools
import json
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError

LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_OTHER_TABLES = {".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}
_ADVICE = "write its rows to plain Parquet files, and name those"


def live_files(paths: Sequence[str]) -> set[str]:
    """The paths, less those that a table's log does not count among its files."""
    log_of = functools.cache(_live_in)

    @functools.cache
    def table_of(folder: str) -> str | None:
        if tf.io.gfile.isdir(os.path.join(folder, LOG)):
            return folder
        for sign, kind in _OTHER_TABLES.items():
            if _holds(folder, sign):
                cause = f"is {kind} table, whose files may hold deleted rows"
                raise DataError(f"{folder}: {cause}; {_ADVICE}")
        parent = os.path.dirname(folder)
        is_inner = "=" in os.path.basename(folder) or os.path.basename(folder) == "data"
        return table_of(parent) if is_inner and parent != folder else None

    def is_live(path: str) -> bool:
        table = table_of(os.path.dirname(path)) if path.endswith(".parquet") else None
        return table is None or path[len(table) :].lstrip("/") in log_of(table)

    return set(filter(is_live, paths))


def _holds(folder: str, pattern: str) -> bool:
    first = os.path.join(folder, pattern.partition("/")[0])
    return bool(tf.io.gfile.isdir(first) and tf.io.gfile.glob(os.path.join(folder, pattern)))


def _live_in(table: str) -> set[str]:
    added: dict[str, Any] = {}
    settings: dict[str, str] = {}
    try:
        for actions in _versions(os.path.join(table, LOG)):
            for removed in filter(None, (one.get("remove") for one in actions)):
                added.pop(urllib.parse.unquote(removed["path"]), None)
            for new in filter(None, (one.get("add") for one in actions)):
                added[urllib.parse.unquote(new["path"])] = new
            for metadata in filter(None, (one.get("metaData") for one in actions)):
                settings = dict(metadata.get("configuration") or {})
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        cause = "is a Delta table whose log is damaged, or of a kind that is not read"
        raise DataError(f"{table or '.'}: {cause}; {_ADVICE}") from error
    is_lost = not all(tf.io.gfile.exists(os.path.join(table, path)) for path in added)
    faults = {
        "deletion vectors": any(one.get("deletionVector") for one in added.values()),
        "column mapping": settings.get("delta.columnMapping.mode", "none") != "none",
        "files that are missing or elsewhere": is_lost,
        "files in folders of random names": any(re.search("(^|/)[^=/]+/", p) for p in added),
    }
    for fault in filter(faults.__getitem__, faults):
        raise DataError(f"{table or '.'}: is a Delta table with {fault}; {_ADVICE}")
    return set(added)


def _versions(log: str) -> Iterator[list[dict[str, Any]]]:
    """The actions of the newest whole checkpoint, and then those of each later commit."""
    names = files.list_folder(log)
    checkpoints: dict[tuple[int, int], list[str]] = {(-1, 0): []}  # by version and count of parts
    for match in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints.setdefault((int(match[1]), int(match[2] or 1)), []).append(match[0])
    version, count = max(key for key, parts in checkpoints.items() if len(parts) == key[1])
    for name in checkpoints[version, count]:
        with files.open_raw(os.path.join(log, name)) as file:
            actions = pq.read_table(file, use_threads=False)
        if "sidecar" in actions.column_names and actions["sidecar"].null_count < len(actions):
            raise ValueError("its files are listed in sidecars")
        yield actions.select(["add", "metaData"]).to_pylist()
    commits = [m for m in map(_COMMIT.fullmatch, names) if m and int(m[1]) > version]
    for expected, commit in enumerate(commits, version + 1):
        if int(commit[1]) != expected:
            raise ValueError("a commit is missing")
        with files.open_raw(os.path.join(log, commit[0])) as file:
            yield [json.loads(line) for line in file if line.strip()]

"""The run folder: where things are in it, and how they are written. docs/runs.md has the format."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from hooks.files import write_text
from input_fns import format1
from input_fns.files import read_bytes, suggest_path
from input_fns.store import scratch
from zoo.base.errors import ZooError

FORMAT_VERSION = 4

CONFIG = "config.json"
METRICS = "metrics.json"
MISTAKES = "mistakes.json"
WORKERS = "workers.json"
SCHEMA = "schema"
BEST = "best"
EXPORTS = "export"


class RunFolder:
    def __init__(self, root: str) -> None:
        self.root = os.path.expanduser(root).rstrip("/") or "/"
        check_path(self.root)

    def path(self, *names: str) -> str:
        return os.path.join(self.root, *names)

    def has(self, name: str) -> bool:
        return bool(tf.io.gfile.exists(self.path(name)))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(read_bytes(self.path(name)))
        except ValueError as error:
            raise ZooError(
                f"{self.path(name)}: is damaged ({error}); restore it from a copy"
            ) from error

    def write_json(self, name: str, content: Any) -> None:
        text = json.dumps(content, indent=1, allow_nan=False) + "\n"
        write_text(self.path(name), text, self.path(f"{name}.tmp"))

    def read_config(self) -> dict[str, Any]:
        if not tf.io.gfile.exists(self.root):
            raise ZooError(f"{self.root}: no such run folder; {suggest_path(self.root)}")
        if not self.has(CONFIG):
            inner = sorted(tf.io.gfile.glob(self.path("*", CONFIG)))
            advice = f"did you mean {os.path.dirname(inner[0])}?" if inner else "train one first"
            raise ZooError(f"{self.root}: is not a run folder (it has no {CONFIG}); {advice}")
        config = self.read_json(CONFIG)
        if not isinstance(config, dict) or not isinstance(config.get("format_version"), int):
            raise ZooError(
                f"{self.path(CONFIG)}: was not written by Estimator Zoo; name another --model_dir"
            )
        check_format(self.root, config["format_version"])
        return config

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder and keeps other trainers out. The lock dies with its process."""
        if tf.io.gfile.exists(self.root) and not tf.io.gfile.isdir(self.root):
            raise ZooError(f"{self.root}: is a file; name a folder with --model_dir")
        is_new = not tf.io.gfile.exists(self.root)
        tf.io.gfile.makedirs(self.root)
        if not is_local(self.root):
            yield
            return
        with scratch.locked(self.root) as is_ours:
            if is_ours is False:
                raise ZooError(
                    f"{self.root}: another zoo.train is running in this folder; wait for it, or "
                    "name another --model_dir"
                )
            try:
                yield
            finally:
                if is_new and not self.has(CONFIG):
                    with contextlib.suppress(OSError):
                        os.rmdir(self.root)


def stored_schema(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of a config.json or a zoo.json in today's format. The file stays as it is."""
    schema: dict[str, Any] = stored["schema"]
    return format1.upgrade(schema) if stored["format_version"] == 1 else schema


def check_format(place: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ZooError(
            f"{place}: has format {version}, and this Estimator Zoo reads up to {FORMAT_VERSION}; "
            "upgrade it"
        )


def check_path(path: str) -> None:
    if set(path) & set("*?["):
        raise ZooError(
            f"{path}: TensorFlow cannot find checkpoints under a path with *, ? or [ in it; use "
            "another name"
        )


def is_local(path: str) -> bool:
    return "://" not in path

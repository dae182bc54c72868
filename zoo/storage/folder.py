"""The run folder: where things are in it, and how they are written. docs/runs.md has the format."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from hooks.files import write_text
from hooks.json_shapes import NUMBER, fits
from input_fns import checksums, format1, scratch, typed_json
from input_fns.files import suggest_path
from input_fns.schema import Schema
from input_fns.sources.source import Layout
from zoo.base.errors import ZooError
from zoo.storage.documents import DamageError, Document

FORMAT_VERSION = 8
_FIRST_WITH_CHECKSUMS = 4

CONFIG = "config.json"
METRICS = "metrics.json"
MISTAKES = "mistakes.json"
ASSESSMENT = "assessment.json"
WORKERS = "workers.json"
SCHEMA = "schema"
BEST = "best"
EXPORTS = "export"
FOLDS, OUT_OF_FOLD = "folds.json", "out_of_fold.jsonl"
FOLD_RUNS = "fold_runs"  # until the run has finished
STUDY, SEARCH, HPARAMS = "study", "search.json", "hparams.yaml"
SHORTENING = "shortening"  # in a config, what --time_limit changed

READER_OPTIONS_SHAPE = {"label_map": dict, "tfds_data_dir": str | None}
_CONFIG_SHAPES = {
    "model": str,
    **dict.fromkeys(("hparams?", "versions?"), dict),
    **dict.fromkeys(("best_metric?", "best_direction?"), str),
    **dict.fromkeys(("user_module?", "warm_start_from?"), str | None),
    "seed?": int,
    "data?": {"name": str, "source": str},
    **dict.fromkeys(("eval_data?", "expert?", "demonstrations?"), (None, {"source": str})),
    "eval_fraction?": NUMBER,
    "reader_options?": READER_OPTIONS_SHAPE,
    "plan?": {
        **dict.fromkeys(("train_steps", "eval_every", "keep_checkpoints", "patience"), int),
        "save_every": int | None,
        "*": (),
    },
    "command?": [str],
    "folds?": (None, {"folds": int}),
    f"{SHORTENING}?": {"fraction": NUMBER, "spacing": int, "wanted_hparams": dict},
}
_SPREAD = {"mean": NUMBER, "std": NUMBER, "folds": [NUMBER | None]}
_PLAYED = {"step": int, "mean_return": NUMBER, "episodes": int}  # an agent's evaluation
_SHAPES: dict[str, dict[str, Any]] = {
    METRICS: {
        "best": (
            None,
            {"step": int, "loss": NUMBER, "examples": int, "calibration?": dict},
            _PLAYED,
        ),
        "evaluations": [({"step": int, "loss": NUMBER | None}, _PLAYED)],
        "newest?": {"step": int, "calibration": dict},
    },
    ASSESSMENT: {"step": int, "targets": [{"baselines": dict}], "reference": dict},
    FOLDS: {"loss": _SPREAD, "*": _SPREAD},
    SEARCH: {"metric": str, "best": int, "importance": {"*": NUMBER}, "trials": [dict]},
    WORKERS: {"steps": {"*": int}, "evaluations?": {"*": int}},
}
_SCHEMA_SHAPE = {
    "checksums?": {"*": str},
    "layout": {"inputs?": [{"name": str}]},
    "target": {"name": str},
    "examples": int,
}
_TRAIN_AGAIN = "give the same zoo train command again, which makes it anew"
_SEARCH_AGAIN = _TRAIN_AGAIN.replace("train", "search")

_log = logging.getLogger(__name__)


class InUseError(ZooError):
    """Another process is training in the folder."""


class RunFolder:
    def __init__(self, root: str) -> None:
        self.root = os.path.expanduser(root).rstrip("/") or "/"
        check_path(self.root)

    def path(self, *names: str) -> str:
        return os.path.join(self.root, *names)

    def has(self, name: str) -> bool:
        return bool(tf.io.gfile.exists(self.path(name)))

    def read_record(self, name: str) -> Document:
        """One of the files that `_SHAPES` describes. It is empty until training writes it."""
        record = Document(self.path(name), _SEARCH_AGAIN if name == SEARCH else _TRAIN_AGAIN)
        return record.read().check(_SHAPES[name]) if self.has(name) else record

    def set_aside_if_damaged(self, name: str) -> None:
        try:
            self.read_record(name)
        except DamageError as error:
            _log.warning("%s; making it anew", error.fault)
            tf.io.gfile.rename(self.path(name), self.path(f"{name}.damaged"), overwrite=True)

    def refuse_lost_metrics(self) -> None:
        if self.has(EXPORTS) and self.has(BEST) and not self.has(METRICS):
            raise ZooError(f"{self.path(METRICS)}: is missing; {_TRAIN_AGAIN}")

    def write_json(self, name: str, content: Any) -> None:
        # An older release could rewrite a config of its own format, and leave our checksum in it.
        is_sealed = name == CONFIG and content["format_version"] >= _FIRST_WITH_CHECKSUMS
        if is_sealed or name in _SHAPES.keys() - {FOLDS}:  # every key of that is a metric
            text = checksums.sealed(content)
        else:
            text = json.dumps(content, indent=1, allow_nan=False) + "\n"
        self.write_text(name, text)

    def write_text(self, name: str, text: str) -> None:
        write_text(self.path(name), text, self.path(f"{name}.tmp"))

    def read_config(self) -> Document:
        if not tf.io.gfile.exists(self.root):
            raise ZooError(f"{self.root}: no such run folder; {suggest_path(self.root)}")
        if not self.has(CONFIG):
            inner = sorted(tf.io.gfile.glob(self.path("*", CONFIG)))
            advice = f"did you mean {os.path.dirname(inner[0])}?" if inner else "train one first"
            raise ZooError(f"{self.root}: is not a run folder (it has no {CONFIG}); {advice}")
        config = Document(self.path(CONFIG), "restore it, or name another --model_dir").read()
        if not isinstance(config.get("format_version"), int):
            raise ZooError(
                f"{self.path(CONFIG)}: was not written by Estimator Zoo; name another --model_dir"
            )
        check_format(self.root, config["format_version"])
        return config.check(_CONFIG_SHAPES)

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
                raise InUseError(
                    f"{self.root}: another zoo.train is running in this folder; wait for it, or "
                    "name another --model_dir"
                )
            try:
                yield
            finally:
                if is_new and not self.has(CONFIG):
                    with contextlib.suppress(OSError):
                        os.rmdir(self.root)


def edition_of(stored: dict[str, Any]) -> int:
    """Of the rules by which a run, or its export, reads data."""
    return int(stored["schema"]["layout"].get("edition", 1))


def stored_schema(stored: Document) -> dict[str, Any]:
    """The schema of a config.json or a zoo.json in today's format. The file stays as it is."""
    with stored.blamed_for("schema"):
        schema: dict[str, Any] = stored["schema"]
        schema = format1.upgrade(schema) if stored["format_version"] == 1 else schema
        if not fits(schema, _SCHEMA_SHAPE):
            raise TypeError
        typed_json.load(Layout, schema["layout"])
    return schema


def open_schema(stored: Document, directory: str = "") -> Schema:
    with stored.blamed_for("schema"):
        return Schema.from_json(stored_schema(stored), directory)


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

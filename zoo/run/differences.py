"""Keeps a run folder from being used for another run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from input_fns import typed_json
from input_fns.sources.source import ROLES, TASKS, Layout
from zoo.base.errors import ZooError
from zoo.storage.documents import Document
from zoo.storage.folder import (
    ASSESSMENT,
    BEST,
    CONFIG,
    EXPORTS,
    FOLD_RUNS,
    FOLDS,
    HPARAMS,
    METRICS,
    MISTAKES,
    OUT_OF_FOLD,
    SCHEMA,
    SEARCH,
    SHORTENING,
    WORKERS,
    RunFolder,
    stored_schema,
)

# They decide only the length, which may change.
_FREE_HPARAMS = ("default_epochs", "min_steps", "default_environment_steps")
# The run fills these in unless the user sets them.
_FILLED_HPARAMS = ("total_steps", "steps_per_epoch")
_BEFORE_THEY_EXISTED = {
    **dict.fromkeys(("decision_threshold", "positive_label", "pretrained")),
    "tune_blocks": "all",
    "lora_rank": 0,
}
# How the names of what training writes begin.
_OUR_NAMES = (
    *(f"{BEST}/", f"{EXPORTS}/", METRICS, MISTAKES, "checkpoint/", "model.ckpt", "report.html"),
    *("events.out.", "eval/", "findings.jsonl", "layers.jsonl", "parameters.jsonl", WORKERS),
    *(ASSESSMENT, FOLDS, f"{FOLD_RUNS}/", OUT_OF_FOLD),
)
_OTHER_NAMES = (CONFIG, SEARCH, HPARAMS, f"{SCHEMA}/", "onnx/", "litert/", "profile/", "plugins/")


def refuse_another_run(folder: RunFolder, stored: Document, wanted: Mapping[str, Any]) -> None:
    if differences := list(between(stored, wanted)):
        raise ZooError(
            f"{folder.root}: holds another run: {'; '.join(differences)}. Repeat its settings to "
            "resume it, or name a new --model_dir"
        )


def refuse_foreign_files(folder: RunFolder) -> None:
    """For a folder with no config.json."""
    for name in sorted(tf.io.gfile.listdir(folder.root)):
        if f"{name}/".startswith(_OUR_NAMES):
            raise ZooError(
                f"{folder.root}: has no config.json, and holds {name}, which training could "
                "overwrite; name a new --model_dir"
            )


def files_of_a_run(folder: RunFolder) -> list[str]:
    """The names in the folder that our commands wrote, but for a study's own folder."""
    names = (name.rstrip("/") for name in tf.io.gfile.listdir(folder.root))
    return sorted(name for name in names if f"{name}/".startswith((*_OUR_NAMES, *_OTHER_NAMES)))


def between(stored: Document, wanted: Mapping[str, Any]) -> Iterator[str]:
    if stored["model"] != wanted["model"]:
        yield _phrase("the model", stored["model"], wanted["model"])
        return
    asked = stored.get(SHORTENING, {}).get("wanted_hparams", {})
    hparams = {**_BEFORE_THEY_EXISTED, **stored["hparams"], **asked}
    for name, value in wanted["hparams"].items():
        is_free = name in _FREE_HPARAMS or (name in _FILLED_HPARAMS and value is None)
        if not is_free and hparams.get(name, value) != value:
            yield _phrase(f"the hparam {name}", hparams[name], value)
    if stored["seed"] != wanted["seed"]:
        yield _phrase("--seed", stored["seed"], wanted["seed"])
    if wanted["best_metric"] not in (None, stored["best_metric"]):
        yield _phrase("--best_metric", stored["best_metric"], wanted["best_metric"])
    if wanted["warm_start_from"] not in (None, stored["warm_start_from"]):
        yield _phrase("--warm_start_from", stored["warm_start_from"], wanted["warm_start_from"])
    for flag in ("data", "eval_data", "expert", "demonstrations"):
        yield from _data_differences(f"--{flag}", stored.get(flag) or {}, wanted.get(flag) or {})
    if not wanted["eval_data"] and stored["eval_fraction"] not in (0, wanted["eval_fraction"]):
        yield _phrase("--eval_fraction", stored["eval_fraction"], wanted["eval_fraction"])
    yield from in_flags(*(one.get("folds") or {"folds": None} for one in (stored, wanted)))
    yield from _reader_differences(stored, wanted["reader_options"])


def in_flags(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    for name in (name for name in stored if stored[name] != wanted.get(name, stored[name])):
        yield _phrase(f"--{name}", stored[name], wanted[name])


def _reader_differences(stored: Document, wanted: Mapping[str, Any]) -> Iterator[str]:
    """A run keeps the task that it inferred, and the flags for that may be given or left out."""
    targets = typed_json.load(Layout, stored_schema(stored)["layout"]).label_columns()
    tasks = [task for task, kind in TASKS.items() if all(one.kind == kind for one in targets)]
    found = {
        "task": next(iter(tasks), None),
        "label_separator": next(filter(None, (one.separator for one in targets)), None),
    }
    options = {"label_columns": [], **dict.fromkeys(ROLES), **stored["reader_options"]}
    for name, value in wanted.items():
        there = options.get(name) or found[name] if name in found else options.get(name, value)
        is_free = name in ("tfds_data_dir", "edges") or (name in found and value is None)
        if not is_free and there != value:
            yield _phrase(f"--{name}", there, value)


def _data_differences(
    flag: str, stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> Iterator[str]:
    """Data is compared by content, so it may move."""
    if stored.get("fingerprint") == wanted.get("fingerprint"):
        return
    if stored.get("source") == wanted.get("source"):
        yield f"the content of {flag} ({stored['source']}) has changed"
    else:
        yield _phrase(flag, stored.get("source"), wanted.get("source"))


def _phrase(what: str, stored: Any, wanted: Any) -> str:
    there, here = (
        "unset" if value is None else json.dumps(value, ensure_ascii=False)
        for value in (stored, wanted)
    )
    return f"{what} is {there} there and {here} here"

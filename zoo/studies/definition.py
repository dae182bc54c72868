"""What a study searches. Its folder keeps that, so that no other command's trials get into it."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import progress
from input_fns import checksums, scratch
from input_fns.sources import LabelledData
from input_fns.typed_json import dump
from zoo.base.errors import ZooError
from zoo.heads.head import Direction
from zoo.hparams import parsing
from zoo.hparams.space import Range, Space
from zoo.run import differences
from zoo.run.cached_feed import open_training_data
from zoo.run.preparation import Prepared, set_up
from zoo.run.request import TrainRequest
from zoo.storage.documents import Document
from zoo.storage.folder import FORMAT_VERSION, STUDY, RunFolder, check_format
from zoo.studies import spaces

_FILE = "definition.json"
_LENGTH = ("train_steps", "epochs", "environment_steps", "eval_every", "patience")


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One model of a study."""

    request: TrainRequest
    data: LabelledData
    config: Document  # that of a run with its defaults
    space: Space

    def with_values(self, values: Mapping[str, Any]) -> TrainRequest:
        """As if they had been given to `zoo train --hparams`."""
        request = self.request
        hparams = parsing.build(type(request.hparams), {**dump(request.hparams), **values})
        given = request.given_hparams | values.keys()
        return dataclasses.replace(request, hparams=hparams, given_hparams=frozenset(given))


@dataclasses.dataclass(frozen=True)
class Definition:
    candidates: dict[str, Candidate]  # by model

    @property
    def first(self) -> Candidate:
        return next(iter(self.candidates.values()))

    @property
    def metric(self) -> str:
        return str(self.first.config["best_metric"])

    @property
    def direction(self) -> Direction:
        return "max" if self.first.config["best_direction"] == "max" else "min"

    def spaces(self) -> dict[str, Space]:
        return {name: one.space for name, one in self.candidates.items()}


def define(
    requests: Sequence[TrainRequest], fixed: Collection[str], path: str | None
) -> Definition:
    """Sets each model up once, so that a fault in the data or the flags shows before any trial.

    `fixed` has the hparams that the user set, and `path` is that of any `--space`.
    """
    given = spaces.read(path, [one.model for one in requests]) if path else {}
    for name in (name for space in given.values() for name in space if name in fixed):
        raise ZooError(f"{name} is in both --hparams and {path}; leave it out of one")
    candidates: dict[str, Candidate] = {}
    for request in requests:
        if candidates:  # all are ranked by one metric
            request = dataclasses.replace(request, best_metric=Definition(candidates).metric)
        data = open_training_data(request)
        with scratch.folder() as private, progress.silenced(bool(candidates)):
            prepared = set_up(request, data, RunFolder(private))
        run = prepared.run
        space = given[request.model] if path else _own_space(request, prepared, fixed)
        candidates[request.model] = Candidate(request, data, run.config, space)
    if len(candidates) == 1 and not Definition(candidates).first.space:
        raise ZooError("no hparam is left to search; fix fewer, or name some in a --space file")
    return Definition(candidates)


def _own_space(request: TrainRequest, prepared: Prepared, fixed: Collection[str]) -> Space:
    run, is_given = prepared.run, request.train_steps or request.epochs
    if is_given or prepared.plan.train_steps == run.hparams.min_steps:
        fixed = {*fixed, "default_epochs"}  # it would not change the run's length
    space = spaces.of_model(request.model, run.unchecked_schema.layout, run.hparams, fixed)
    if request.warm_start_from:  # a choice of sizes or of wiring would lose the donor's weights
        return {k: one for k, one in space.items() if isinstance(one, Range) or k == "batch_size"}
    return space


def agree(
    wanted: Definition, folder: RunFolder, *, has_space: bool, has_storage: bool
) -> tuple[Definition, str]:
    """Stores it, or checks it against the stored one. Returns it and its name in Optuna."""
    study, request = RunFolder(folder.path(STUDY)), wanted.first.request
    flags = {
        "model": ",".join(wanted.candidates),
        "storage": "given" if has_storage else None,  # a URL may hold a password
        **{name: getattr(request, name) for name in _LENGTH},
    }
    configs = {name: {**one.config, "command": []} for name, one in wanted.candidates.items()}
    if not study.has(_FILE):
        content = {"flags": flags, "spaces": dump(wanted.spaces()), "configs": configs}
        name = f"{os.path.basename(folder.root)}-{_digest(content)}"
        content = {"format_version": FORMAT_VERSION, "name": name, **content}
        study.write_text(_FILE, checksums.sealed(content))
        return wanted, name

    stored = Document(study.path(_FILE), "restore it, or name a new --model_dir").read()
    check_format(study.root, stored["format_version"])
    found = list(differences.in_flags(stored["flags"], flags))
    if has_space and stored["spaces"] != dump(wanted.spaces()):
        found.append("its --space differs")
    for name in () if found else configs:
        found += differences.between(stored.part(stored["configs"][name]), configs[name])
    if found:
        raise ZooError(
            f"{folder.root}: holds another study: {'; '.join(found)}. Repeat its settings to go on "
            "with it, or name a new --model_dir"
        )
    kept = {
        name: dataclasses.replace(one, space=spaces.from_json(stored["spaces"][name], name))
        for name, one in wanted.candidates.items()
    }
    return Definition(kept), stored["name"]


def refuse_other_contents(folder: RunFolder) -> None:
    if not folder.has("") or folder.has(STUDY):
        return
    if not tf.io.gfile.isdir(folder.root):
        raise ZooError(f"{folder.root}: is a file; name a folder with --model_dir")
    for name in differences.files_of_a_run(folder):
        raise ZooError(
            f"{folder.root}: holds {name}, which no search made and this one would replace; name "
            "a new --model_dir"
        )


def _digest(content: Mapping[str, Any]) -> str:
    """The same on every machine, so that they meet in one study of a shared database."""
    telling = ("hparams", "seed", "reader_options", "best_metric", "eval_fraction", "folds")
    runs = [
        [*(config[key] for key in telling), config["data"]["fingerprint"], config["eval_data"]]
        for config in content["configs"].values()
    ]
    text = json.dumps([content["flags"], content["spaces"], runs], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]

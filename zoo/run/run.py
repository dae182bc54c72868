"""A run folder, opened: its model, hparams, schema and checkpoints."""

import contextlib
import dataclasses
import functools
import inspect
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import batches, format1, scratch
from input_fns.prepare import Evaluation
from input_fns.pretrained.weights import WEIGHTS
from input_fns.schema import Schema
from input_fns.store import overlap
from zoo import models
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator, RunConfig, run_config
from zoo.exports import saved_model
from zoo.heads.head import Head
from zoo.hparams import HParams, parsing
from zoo.kernels import library
from zoo.run.history import History
from zoo.storage import repair, versions
from zoo.storage.checkpoints import Checkpoint, Checkpoints, Weights, Which
from zoo.storage.folder import (
    BEST,
    EXPORTS,
    FORMAT_VERSION,
    SCHEMA,
    RunFolder,
    open_schema,
    stored_schema,
)

_TRIES = 5
_NOT_FOR_ANSWERS = (overlap.FILE, f"{WEIGHTS}.index")  # only a warning or training reads these

_log = logging.getLogger(__name__)


class Run:
    def __init__(self, model_dir: str) -> None:
        self.folder = RunFolder(model_dir)
        self.config = self.folder.read_config()
        self.checkpoints = Checkpoints(self.folder.root)
        self.best_checkpoints = Checkpoints(self.folder.path(BEST))
        self._lone_batches: dict[tuple[str, Checkpoint], Mapping[str, np.ndarray]] = {}

    @functools.cached_property
    def model(self) -> models.Model:
        return models.of_run(self.config)

    @functools.cached_property
    def hparams(self) -> HParams:
        # A run from before calibration goes on as it began.
        stored = {"calibrate_probabilities": False, **self.config["hparams"]}
        return parsing.build(self.model.hparams, stored)

    @functools.cached_property
    def unchecked_schema(self) -> Schema:
        return open_schema(self.config, self.folder.path(SCHEMA))

    @functools.cached_property
    def schema(self) -> Schema:
        """Its vocabularies are intact."""
        for path in self.restore_from_exports():
            if not path.endswith(_NOT_FOR_ANSWERS):
                raise ZooError(
                    f"{path}: is missing or damaged; restore it from a copy, or repeat the run's "
                    "zoo train command to make it again from the data"
                )
        return self.unchecked_schema

    def restore_from_exports(self) -> list[str]:
        """Returns the schema's files that are still missing or damaged."""
        schema, copies = self.unchecked_schema, repair.assets_of_exports(self.folder.path(EXPORTS))
        return repair.restore(schema.directory, schema.files(), copies)

    def forget_first_weights(self) -> None:
        """A run that has a checkpoint can do without the pretrained weights that it began with."""
        for feature in stored_schema(self.config)["features"].values():
            if "weights" in (feature["fitted"] or {}):
                feature["fitted"]["weights"] = None
        for cached in ("unchecked_schema", "schema"):
            vars(self).pop(cached, None)

    @functools.cached_property
    def head(self) -> Head:
        return Head.of(self.schema)

    @property
    def has_saved(self) -> bool:
        return bool(self.checkpoints.steps() or self.best_checkpoints.steps())

    def history(self) -> History:
        return History(self.folder, self.config["best_metric"], self.config["best_direction"])

    def checkpoint(self, which: Which = "best") -> Checkpoint:
        best = self.history().best if which == "best" else None
        if best is not None:
            for place in (self.best_checkpoints, self.checkpoints):
                if place.is_whole(best["step"]):
                    return Checkpoint(place.prefix(best["step"]), best["step"])
            if self.history().best != best:  # a trainer has just replaced it
                return self.checkpoint(which)
            raise ZooError(
                f"{self.best_checkpoints.prefix(best['step'])}: the best checkpoint is missing or "
                "damaged; restore it, or pass --checkpoint=latest"
            )
        step = self.checkpoints.newest_whole()
        if step is None:
            raise ZooError(f"{self.folder.root}: has no checkpoint yet; train the model first")
        self.folder.refuse_lost_metrics()
        if which == "best":
            _log.warning("%s has no evaluation yet; using its latest checkpoint", self.folder.root)
        return Checkpoint(self.checkpoints.prefix(step), step)

    def step_of(self, which: Which) -> int | None:
        """The step that `checkpoint` gives if nothing is damaged. It reads no weights."""
        best = self.history().best if which == "best" else None
        return best["step"] if best else max(self.checkpoints.steps(), default=None)

    @contextlib.contextmanager
    def snapshot(self, which: Which) -> Iterator[Checkpoint]:
        """A private copy of a checkpoint, which a trainer that is still running cannot remove."""
        with scratch.folder() as private:
            copy = Checkpoints(private)
            for _ in range(_TRIES):
                found = self.checkpoint(which)
                with contextlib.suppress(tf.errors.NotFoundError):
                    copy.copy_from(Checkpoints(os.path.dirname(found.prefix)), found.step)
                if found.step in copy.steps():  # the index is copied last, and removed first
                    yield Checkpoint(copy.prefix(found.step), found.step)
                    return
        raise ZooError(f"{self.folder.root}: its checkpoints change too fast to read; try again")

    def estimator_config(self, model_dir: str, **placement: Any) -> RunConfig:
        """With it Estimator saves and logs nothing itself: the run's hooks do that."""
        return run_config(
            model_dir=model_dir,
            tf_random_seed=self.config["seed"],
            save_summary_steps=None,
            save_checkpoints_steps=None,
            save_checkpoints_secs=None,
            log_step_count_steps=None,
            **placement,
        )

    def calibration(self, step: int, weights: Weights = "averaged") -> dict[str, Any] | None:
        """It is fitted at each evaluation, with the averaged weights."""
        if (found := self.history().calibration(step)) is None:
            return None
        if found[0] != step or (weights == "raw" and self.hparams.ema_decay):
            _log.warning(
                "the calibration comes from the averaged weights of step %s, so it fits "
                "these weights less well",
                f"{found[0]:,}",
            )
        return found[1]

    def params(
        self, weights: Weights = "averaged", calibration: Any = None
    ) -> dict[str, Any] | None:
        """For the model_fn, if it takes any. A user's own gets the public form of the schema."""
        if "params" not in inspect.signature(self.model.model_fn).parameters:
            return None
        hparams = self.hparams
        if weights == "raw":
            hparams = dataclasses.replace(hparams, ema_decay=0.0)
        if self.model.is_users_own:
            return {"hparams": hparams, "schema": format1.flatten(self.schema)}
        place = {"format_version": FORMAT_VERSION, "directory": self.schema.directory}
        schema = stored_schema(self.config) | place
        return {"hparams": hparams, "schema": schema, "calibration": calibration}

    def estimator(
        self, model_dir: str, weights: Weights = "averaged", *, calibration: Any = None
    ) -> Estimator:
        """To evaluate, predict and export with, on one local device."""
        is_plain = library.has_only_cpus() and not self.model.is_users_own
        session = {"session_config": _session_without_grappler()} if is_plain else {}
        config = self.estimator_config(model_dir, **session)
        return Estimator(
            self.model.model_fn, config=config, params=self.params(weights, calibration)
        )

    def evaluation_input_fn(self, data: Evaluation) -> batches.InputFn:
        batch_size = self.schema.evaluation_batch_size(self.hparams.batch_size)
        shards = data.with_vectors or data.shards
        return batches.evaluation_input_fn(shards, self.schema, batch_size=batch_size)

    def evaluate(
        self, data: Evaluation, prefix: str, weights: Weights = "averaged", *, record: bool = False
    ) -> dict[str, Any]:
        """The metrics of a checkpoint. Only with `record` do they reach the run's TensorBoard."""
        with scratch.folder() as private:
            estimator = self.estimator(self.folder.root if record else private, weights)
            results = estimator.evaluate(self.evaluation_input_fn(data), checkpoint_path=prefix)
        calibration = self.calibration(int(results["global_step"]), weights)
        return Head.of(self.schema, calibration).summarise(results, data)

    def predict(
        self, data: Evaluation, checkpoint: Checkpoint, names: Sequence[str]
    ) -> Iterator[Mapping[str, np.ndarray]]:
        """Batches of these outputs, in order. A lone batch is kept, to save building a graph."""
        kept = self._lone_batches.get((data.shards.directory, checkpoint), {})
        if kept.keys() >= set(names):
            yield {name: kept[name] for name in names}
            return
        for index, batch in enumerate(self._predict(data, checkpoint, names)):
            kept = {} if index else batch
            yield batch
        self._lone_batches = {(data.shards.directory, checkpoint): kept}

    def _predict(
        self, data: Evaluation, checkpoint: Checkpoint, names: Sequence[str]
    ) -> Iterator[Mapping[str, np.ndarray]]:
        with scratch.folder() as private:
            yield from self.estimator(
                private, calibration=self.calibration(checkpoint.step)
            ).predict(
                self.evaluation_input_fn(data),
                predict_keys=list(names),
                checkpoint_path=checkpoint.prefix,
                yield_single_examples=False,
            )

    def mistakes(self, data: Evaluation, checkpoint: Checkpoint) -> Any:
        head = Head.of(self.schema, self.calibration(checkpoint.step))
        return head.mistakes(data, functools.partial(self.predict, data, checkpoint))

    def find_export(self, step: int | None, weights: Weights = "averaged") -> str | None:
        if version := versions.find(self.folder.path(EXPORTS), step, weights):
            repair.check_export(version)
        return version

    def export(
        self, checkpoint: Checkpoint, weights: Weights = "averaged", base: str | None = None
    ) -> str:
        """Adds a version to `base`, or else to the run's export/, and returns its folder."""
        origin = {
            "model": self.config["model"],
            "user_module": self.config["user_module"] if self.model.is_users_own else None,
            "step": checkpoint.step,
            "weights": weights,
            "reader_options": self.config["reader_options"],
        }
        if origin["reader_options"].get("edges"):  # which go with these nodes
            origin["data"] = {"source": self.config["data"]["source"]}
        calibration = self.calibration(checkpoint.step, weights)
        estimator_in = functools.partial(self.estimator, weights=weights, calibration=calibration)
        base = base or self.folder.path(EXPORTS)
        return saved_model.export(base, estimator_in, checkpoint.prefix, self.schema, origin)


def _session_without_grappler() -> tf.compat.v1.ConfigProto:
    """On a CPU, rewriting a graph that only evaluates takes more time than it saves."""
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config

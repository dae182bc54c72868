"""Our side: the code that `zoo.train` runs, with its hooks, and without evaluation or saving."""

import dataclasses
import math
import statistics
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.peers.job import Batch, Job, OnSteps
from hooks import signals
from input_fns.batches import training_input_fn
from input_fns.features.photo import Photo
from input_fns.features.wordpiece import PieceFeature
from input_fns.schema import Schema
from input_fns.sources.tagged.tag_set import TagSet
from input_fns.targets.tree import Trees
from zoo.backbones.encoder import EncoderHParams
from zoo.heads.head import DEFAULT_SIGNATURE
from zoo.run import optimisation
from zoo.run.cached_feed import open_training_data
from zoo.run.preparation import Prepared, set_up
from zoo.run.request import TrainRequest
from zoo.serving.servable import Servable
from zoo.storage.checkpoints import Checkpoint
from zoo.storage.folder import RunFolder
from zoo.train_op.regularization import weight_decay

_REQUESTS = 50


def prepare(request: TrainRequest, folder: Path) -> Prepared:
    folder.mkdir()
    return set_up(request, open_training_data(request), RunFolder(str(folder)))


def job_for_peers(prepared: Prepared, most_batches: int) -> Job:
    """The first epoch, exactly as our model gets it."""
    run, hparams = prepared.run, prepared.run.hparams
    if hparams.optimizer not in ("adam", "adamw") or hparams.clip != "global_norm":
        raise ValueError("the peers know only Adam, with clipping by the global norm")
    input_fn = training_input_fn(
        prepared.cached.training, run.schema, batch_size=hparams.batch_size
    )
    count = min(most_batches, math.ceil(hparams.steps_for(run.schema.examples)))
    batches = [
        _batch(features, labels, run.schema)
        for features, labels in input_fn().take(count).as_numpy_iterator()
    ]
    settings = dataclasses.asdict(hparams) | {"weight_decay": weight_decay(hparams)}
    if isinstance(hparams, EncoderHParams):
        encoder = hparams.encoder_of(run.schema.feature(PieceFeature))
        settings |= dataclasses.asdict(encoder.sizes)
        settings["drops_attended"] = encoder.drops_attended
        settings["pooler_activation"] = encoder.pooler_activation.__name__
    layout, target = run.schema.layout, run.schema.target
    fitted, classes = {"columns": len(layout.inputs)}, len(target.labels)
    for feature in run.schema.to_json()["features"].values():
        fitted |= feature["fitted"] or {}
    if isinstance(target, Trees):
        fitted["tags"] = len(target.tags)
    elif layout.tagging:
        classes = TagSet(layout).size
    return Job(run.config["model"], SimpleNamespace(**settings), fitted, classes, batches)


def _batch(features: Batch, labels: Any, schema: Schema) -> Batch:
    """Without its strings, which no loss reads."""
    arrays = features | (labels if isinstance(labels, dict) else {"labels": labels})
    batch = {name: np.array(x) for name, x in arrays.items() if x.dtype != object}
    if "image" in batch:
        photo = schema.find(Photo)
        mean, deviation = (photo.fitted.mean, photo.fitted.deviation) if photo else (0, 255)
        batch["image"] = np.rint(batch["image"] * deviation + mean).astype(np.uint8)
    return batch


class _Stopwatch(tf.compat.v1.train.SessionRunHook):
    """Stands where the run loop does, and fetches what it fetches."""

    def __init__(self, on_steps: OnSteps, prefix: str) -> None:
        self._on_steps, self._prefix = on_steps, prefix

    def begin(self) -> None:
        (update,) = signals.updates()
        self._fetches = tf.compat.v1.train.SessionRunArgs(
            (update.step, update.closes_step, update.skipped)
        )
        self._saver = tf.compat.v1.train.Saver()
        self.parameters = sum(v.shape.num_elements() for v in tf.compat.v1.trainable_variables())

    def before_run(self, run_context: Any) -> Any:
        return self._fetches

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, _, skipped = run_values.results
        if skipped:
            raise FloatingPointError(f"step {step} was not finite, so it updated nothing")
        if not self._on_steps(1):
            self._saver.save(run_context.session, self._prefix, write_meta_graph=False)
            self.checkpoint = Checkpoint(self._prefix, int(step))
            run_context.request_stop()


def train(request: TrainRequest, prepared: Prepared, on_steps: OnSteps) -> tuple[int, Checkpoint]:
    """The number of parameters, and the last weights."""
    stopwatch = _Stopwatch(on_steps, prepared.run.folder.path("timed"))
    optimisation.run_steps(
        prepared, 0, [*optimisation.default_monitors(request, prepared).hooks, stopwatch]
    )
    return stopwatch.parameters, stopwatch.checkpoint


def latency_milliseconds(prepared: Prepared, checkpoint: Checkpoint) -> float:
    """The median for the export's own example request, from raw input to the outputs."""
    servable = Servable(prepared.run.export(checkpoint))
    inputs = prepared.run.schema.joined(lambda feature: feature.example_request())
    times = []
    for _ in range(_REQUESTS):
        began = time.perf_counter()
        servable.call(DEFAULT_SIGNATURE, inputs)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)

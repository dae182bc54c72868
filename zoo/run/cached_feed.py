"""Batches and evaluations from a run's data, which is decoded once into the cache."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from input_fns import batches, prepare
from input_fns.errors import DownloadError
from input_fns.folds import Folds
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources import LabelledData, open_labelled
from input_fns.sources.source import ColumnSpec, Part, ReaderOptions
from input_fns.store.shards import Shards
from zoo import models
from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator
from zoo.run import frozen
from zoo.run.feed import Feed, Hook
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.scorer import Scorer
from zoo.storage.checkpoints import Checkpoint

if TYPE_CHECKING:
    from input_fns.sources.memory import InMemory

_EVALUATING_OVER_TRAINING = 0.6  # the time for one example

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class CachedFeed(Feed):
    training: Shards
    validation: Evaluation
    with_vectors: Shards | None = None  # the training part, with what a frozen backbone gave
    out_of_fold: Evaluation | None = None  # of one fold's model, the rows of that fold

    @classmethod
    def of(
        cls, run: Run, request: TrainRequest, data: LabelledData, eval_data: LabelledData | None
    ) -> "CachedFeed":
        """For a run that has been set up."""
        training, held_out = cache(request, data, run.schema, run.config["eval_fraction"])
        validation = validation_data(held_out, eval_data, run.schema)
        return cls(training, validation).completed(run, request, data)

    def completed(self, run: Run, request: TrainRequest, data: LabelledData) -> "CachedFeed":
        """With the rows of its fold, and the vectors of its frozen backbone, if it has those."""
        scored, learnt = [self.validation], None
        if request.fold:
            scored.append(folds_of(request, data, run.schema).to_score(request.fold))
        if frozen.applies_to(run):
            learnt, *others = frozen.with_vectors(run, [self.training, *(s.shards for s in scored)])
            pairs = zip(scored, others, strict=True)
            scored = [dataclasses.replace(one, with_vectors=shards) for one, shards in pairs]
        return CachedFeed(self.training, scored[0], learnt, *scored[1:])

    def input_fn(
        self, run: Run, step: int, worker: batches.Worker | None = None
    ) -> batches.InputFn:
        """The training batches from this step on."""
        hparams = run.hparams
        return batches.training_input_fn(
            self.with_vectors or self.training,
            run.schema,
            batch_size=hparams.batch_size,
            seed=run.config["seed"],
            shuffle=hparams.shuffle,
            start=step * hparams.batch_size * hparams.accumulate_steps,
            worker=worker,
        )

    def fit(self, estimator: Estimator, run: Run, step: int, hooks: Sequence[Hook]) -> None:
        estimator.train(self.input_fn(run, step), list(hooks))

    def scorer(self, run: Run) -> Scorer:
        return Scorer(run, self.validation)

    def mistakes(self, run: Run, checkpoint: Checkpoint) -> Any:
        return run.mistakes(self.validation, checkpoint)

    def trial_batches(self, run: Run) -> tf.data.Dataset:
        return self.input_fn(run, 0)()

    def seconds_to_score(self, run: Run, step_seconds: float) -> float:
        epochs = self.validation.shards.examples / self.training.examples
        steps = epochs * run.hparams.steps_for(run.schema.examples)
        return _EVALUATING_OVER_TRAINING * step_seconds * steps

    def describe(self, steps: int, is_validated: bool) -> str:
        more = f" with {self.validation.shards.examples:,} more for validation"
        return f"on {self.training.examples:,} examples{more * is_validated}"


def open_data(
    data: "str | InMemory", options: ReaderOptions, wanted: ColumnSpec, part: Part
) -> LabelledData:
    if isinstance(data, str):
        return open_labelled(data, options, wanted, part)
    return data.opened(wanted, part)


def open_training_data(request: TrainRequest) -> LabelledData:
    """Only the model's default data falls back to a sample."""
    model = models.get(request.model)

    def opened(spec: "str | InMemory") -> LabelledData:
        return open_data(spec, request.options, _wanted(request), "train")

    if request.data is not None:
        return opened(request.data)
    if model.offline_data is None:
        raise ZooError(f"--data is required: {request.model} has no default data")
    try:
        return opened(model.default_data or model.offline_data)
    except DownloadError as error:
        sample = opened(model.offline_data)
        _log.warning("%s", error)
        _log.warning("training on %s instead", sample.source.name)
        return sample


def open_eval_data(request: TrainRequest) -> LabelledData | None:
    spec = request.eval_data
    if spec is None:
        return None
    if isinstance(spec, str) and spec.startswith("tfds:") and spec.count(":") == 1:
        raise ZooError(
            f"--eval_data={spec} would choose checkpoints on the test split; name a split, as in "
            f"{spec}:validation, or leave the flag out"
        )
    part: Part = "validation" if request.edition > 1 else "test"
    return open_data(spec, request.options, _wanted(request), part)


def _wanted(request: TrainRequest) -> ColumnSpec:
    wanted = models.get(request.model).columns(request.options)
    return dataclasses.replace(wanted, edition=request.edition)


def cache(
    request: TrainRequest, data: LabelledData, schema: Schema, eval_fraction: float
) -> tuple[Shards, Evaluation | None]:
    """The model of all the folds holds nothing out. It gets the last fold, and never scores it."""
    split = functools.partial(
        prepare.cache_training, data, schema, seed=request.seed, shuffle=request.hparams.shuffle
    )
    if not request.folds:
        return split(eval_fraction=eval_fraction)
    folds = folds_of(request, data, schema)
    rows = folds.to_learn_from(request.fold)
    if request.fold:
        return split(eval_fraction=eval_fraction, rows=rows)
    return split(eval_fraction=0, rows=rows)[0], folds.to_score(request.folds)


def folds_of(request: TrainRequest, data: LabelledData, schema: Schema) -> Folds:
    assert request.folds
    return Folds.of(data, schema, request.folds, request.seed)


def validation_data(
    held_out: Evaluation | None, given: LabelledData | None, schema: Schema
) -> Evaluation:
    if given is not None:
        return prepare.cache_evaluation(given, schema)
    assert held_out is not None
    return held_out

"""Where a run's batches and evaluations come from: its data, decoded once into the cache."""

import dataclasses
import logging
from typing import TYPE_CHECKING

from input_fns import batches, prepare
from input_fns.errors import DownloadError
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources import LabelledData, open_labelled
from input_fns.sources.source import ColumnSpec, Part, ReaderOptions
from input_fns.store.shards import Shards
from zoo import models
from zoo.base.errors import ZooError
from zoo.run import frozen
from zoo.run.request import TrainRequest
from zoo.run.run import Run

if TYPE_CHECKING:
    from input_fns.sources.memory import InMemory

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Feed:
    training: Shards
    validation: Evaluation
    with_vectors: Shards | None = None  # the training part, with what a frozen backbone gave

    @classmethod
    def of(
        cls, run: Run, request: TrainRequest, data: LabelledData, eval_data: LabelledData | None
    ) -> "Feed":
        """For a run that has been set up."""
        training, held_out = cache(request, data, run.schema, run.config["eval_fraction"])
        return cls(training, validation_data(held_out, eval_data, run.schema)).for_backbone_of(run)

    def for_backbone_of(self, run: Run) -> "Feed":
        if not frozen.applies_to(run):
            return self
        training, validation = frozen.with_vectors(run, self.training, self.validation.shards)
        scored = dataclasses.replace(self.validation, with_vectors=validation)
        return Feed(self.training, scored, training)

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


def open_data(
    data: "str | InMemory", options: ReaderOptions, wanted: ColumnSpec, part: Part
) -> LabelledData:
    if isinstance(data, str):
        return open_labelled(data, options, wanted, part)
    return data.opened(wanted)


def open_training_data(request: TrainRequest) -> LabelledData:
    """Only the model's default data falls back to a sample."""
    model = models.get(request.model)

    def opened(spec: "str | InMemory") -> LabelledData:
        return open_data(spec, request.options, _wanted(request), "train")

    if request.data is not None:
        return opened(request.data)
    if model.default_data is None or model.offline_data is None:
        raise ZooError(f"--data is required: {request.model} has no default data")
    try:
        return opened(model.default_data)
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
    shuffle = request.hparams.shuffle
    return prepare.cache_training(
        data, schema, seed=request.seed, shuffle=shuffle, eval_fraction=eval_fraction
    )


def validation_data(
    held_out: Evaluation | None, given: LabelledData | None, schema: Schema
) -> Evaluation:
    if given is not None:
        return prepare.cache_evaluation(given, schema)
    assert held_out is not None
    return held_out

"""Cheap answers to score a model against: a constant one, and that of a linear model."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import batches, samples
from input_fns.samples import Sample
from input_fns.schema import Schema
from input_fns.store.shards import Shards, Tensors
from zoo.heads import linear_models
from zoo.heads.linear_models import Matrix

Scores = dict[str, dict[str, float]]  # of "constant" and perhaps "linear"; the first metric leads

MOST_OUTPUTS = 100  # classes or labels, beyond which a linear model is not cheap
_MOST_ROWS, _MOST_SCORED_ROWS = 30_000, 100_000
_MOST_CELLS = 5_000_000
_MOST_BATCHES = 300


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The data that baselines learn from and are scored on. Several targets share one."""

    schema: Schema
    training: Shards
    validation: Shards

    @functools.cached_property
    def samples(self) -> tuple[Sample, Sample]:
        """Of the training part, and all of the validation data."""
        width = max(len(self.schema.layout.inputs), len(self.schema.target.labels))
        rows = min(_MOST_ROWS, max(1000, _MOST_CELLS // width))
        has_cells = self.validation.examples <= _MOST_SCORED_ROWS
        return (
            samples.of(self.training, self.schema, rows, with_cells=has_cells),
            samples.of(self.validation, self.schema, with_cells=has_cells),
        )

    def labelled(self, column: str, is_known: Callable[[np.ndarray], Any]) -> list["Labelled"]:
        """The training and the validation examples that have a label in this column."""

        def part(index: int, sample: Sample) -> Labelled:
            labels = sample.labels[column] if isinstance(sample.labels, dict) else sample.labels
            rows = np.flatnonzero(is_known(labels) & (sample.weights > 0))
            weights = sample.weights[rows] / (sample.weights[rows].mean() if len(rows) else 1)

            def encode() -> Matrix | None:
                return self._matrices[index].only(rows) if sample.cells else None

            return Labelled(labels[rows], weights, encode)

        return [part(index, sample) for index, sample in enumerate(self.samples)]

    @functools.cached_property
    def _matrices(self) -> list[Matrix]:
        learnt, new = (one.cells for one in self.samples)
        columns = [one for one in self.schema.layout.inputs if one.name in learnt]
        cells = [(one.kind, learnt[one.name], new[one.name]) for one in columns]
        return linear_models.encode(cells, max(1, len(self.schema.target.labels)))

    def unigram_perplexity(self, tokens_of: Callable[[Tensors], tf.Tensor]) -> Scores:
        """Of giving each token its frequency in training, whatever stands round it."""
        size = self.schema.evaluation_batch_size(1)

        def tokens(shards: Shards) -> np.ndarray:
            dataset = batches.evaluation_input_fn(shards, self.schema, batch_size=size)()
            return np.concatenate([tokens_of(one) for one, _ in dataset.take(_MOST_BATCHES)])

        learnt, held_out = tokens(self.training), tokens(self.validation)
        counts = np.bincount(learnt, minlength=held_out.max(initial=0) + 1) + 0.5
        loss = -np.log(counts[held_out] / counts.sum()).mean()
        return {"constant": {"loss": loss, "perplexity": math.exp(loss)}}


@dataclasses.dataclass(frozen=True, eq=False)
class Labelled:
    labels: np.ndarray
    weights: np.ndarray  # their mean is 1
    _encode: Callable[[], Any]

    @functools.cached_property
    def inputs(self) -> Any:
        """A `Matrix`, or None unless the data is a table or a text."""
        return self._encode()

    def mean(self, values: np.ndarray) -> Any:
        return np.average(values, axis=0, weights=self.weights)


def logistic(training: Labelled, labels: np.ndarray, inputs: Any, classes: int) -> np.ndarray:
    """Probabilities [N, classes] for `inputs`."""
    return linear_models.logistic(training.inputs, labels, training.weights, inputs, classes)


def ridge(training: Labelled, inputs: Any) -> np.ndarray:
    return linear_models.ridge(training.inputs, training.labels, training.weights, inputs)


def log(probabilities: np.ndarray) -> np.ndarray:
    """A class that a baseline has not met costs much, but not everything."""
    return np.asarray(np.log(np.maximum(probabilities, 1e-6)))

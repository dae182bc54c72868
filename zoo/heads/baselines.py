"""Cheap answers to score a model against: a constant one, and that of a linear model."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import batches, samples
from input_fns.samples import Sample
from input_fns.schema import Schema
from input_fns.store.shards import Shards, Tensors

Scores = dict[str, dict[str, float]]  # of "constant" and perhaps "linear"; the first metric leads

MOST_OUTPUTS = 100  # classes or labels, beyond which a linear model is not cheap
_MOST_ROWS, _MOST_SCORED_ROWS = 30_000, 100_000
_CHARACTERS = 3000  # of a text: about the 512 words that the models read
_MOST_CELLS = 5_000_000
_MOST_WEIGHTS = 1_000_000
_MOST_BATCHES = 300
_FARTHEST = 5.0  # deviations that a number may lie from its mean
_TEXT_GAIN = 2.0  # TF-IDF values are small, so their weights need a weaker penalty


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
            return Labelled(
                labels[rows], weights, lambda: self._matrices[index][rows] if sample.cells else None
            )

        return [part(index, sample) for index, sample in enumerate(self.samples)]

    @functools.cached_property
    def _matrices(self) -> list[Any]:
        """Standardised numbers, one-hot categories and TF-IDF of words and their pairs."""
        from scipy import sparse

        learnt, new = (one.cells for one in self.samples)
        outputs = max(1, len(self.schema.target.labels))
        columns = [one for one in self.schema.layout.inputs if one.name in learnt]
        room = _MOST_WEIGHTS // outputs // max(1, sum(one.kind != "number" for one in columns))
        encoders: dict[str, Callable[..., Any]] = {
            "number": _numbers,
            "text": _texts,
            "bag": _texts,
        }
        blocks = [
            encoders.get(one.kind, _categories)(learnt[one.name], new[one.name], max(room, 2))
            for one in columns
        ]
        parts = zip(*blocks, strict=True)
        return [sparse.hstack(list(map(sparse.csr_matrix, p)), "csr") for p in parts]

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
        """A sparse matrix, or None unless the data is a table or a text."""
        return self._encode()

    def mean(self, values: np.ndarray) -> Any:
        return np.average(values, axis=0, weights=self.weights)


def logistic(training: Labelled, labels: np.ndarray, inputs: Any, classes: int) -> np.ndarray:
    """Probabilities [N, classes] for `inputs`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    probabilities, present = np.zeros((inputs.shape[0], classes)), np.unique(labels).astype(int)
    probabilities[:, present] = 1
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LogisticRegression(max_iter=200).fit(training.inputs, labels, training.weights)
        probabilities[:, present] = model.predict_proba(inputs)
    return probabilities


def ridge(training: Labelled, inputs: Any) -> np.ndarray:
    from sklearn.linear_model import Ridge

    model = Ridge(alpha=3.0).fit(training.inputs, training.labels.astype(float), training.weights)
    return np.asarray(model.predict(inputs))


def log(probabilities: np.ndarray) -> np.ndarray:
    """A class that a baseline has not met costs much, but not everything."""
    return np.asarray(np.log(np.maximum(probabilities, 1e-6)))


def _numbers(learnt: np.ndarray, new: np.ndarray, _: int) -> list[np.ndarray]:
    known = learnt[np.isfinite(learnt)].astype(float)
    mean, deviation = (known.mean(), known.std() or 1.0) if len(known) else (0.0, 1.0)
    standard = ((x.astype(float) - mean) / deviation for x in (learnt, new))
    return [np.c_[np.nan_to_num(x.clip(-_FARTHEST, _FARTHEST)), np.isnan(x)] for x in standard]


def _categories(learnt: np.ndarray, new: np.ndarray, room: int) -> list[Any]:
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=room)
    return [encoder.fit_transform(learnt[:, None]), encoder.transform(new[:, None])]


def _texts(learnt: np.ndarray, new: np.ndarray, room: int) -> list[Any]:
    """Terms are hashed, since a dictionary of every word pair would take gigabytes."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    # Each character of a script that is written without spaces counts as a word.
    words = r"[\u0e00-\u0e7f\u3040-\u9fff]|\w+|[^\w\s]"
    hasher = HashingVectorizer(
        token_pattern=words, ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
    )
    counts = [hasher.transform(text[:_CHARACTERS] for text in texts) for texts in (learnt, new)]
    having = np.bincount(counts[0].indices, minlength=1)
    kept = np.argsort(-having, kind="stable")[: np.clip(np.sum(having > 1), 1, room)]
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[0][:, kept])
    return [_TEXT_GAIN * tfidf.transform(one[:, kept]) for one in counts]

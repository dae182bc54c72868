"""A number for each example, and an interval that holds the true one 9 times in 10.

Three outputs give the estimate and the interval's reach below and above it. The reaches learn the
5% and 95% quantiles of the error, and the held-out part then stretches both by one factor
(conformalized quantile regression: Romano, Patterson and Candès, 2019).
"""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import tensorflow as tf

from input_fns.clients.settings import Step, step
from input_fns.prepare import Evaluation
from input_fns.targets.regression import Quantity
from zoo.display import residuals
from zoo.display.markup import Markup
from zoo.heads import baselines, head, regression_losses
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Metric, Predict, Signature
from zoo.hparams import HParams

_COVERAGE = 0.9
_SHORTEST_REACH = 1e-4
_MOST_POINTS = 1000


@dataclasses.dataclass(frozen=True)
class _Estimate:
    """Each is [B], and the last three are on the loss's scale."""

    output: tf.Tensor
    center: tf.Tensor
    below: tf.Tensor
    above: tf.Tensor


class Regressor(Head, name="regression"):
    example_signatures = (head.REGRESSION,)
    score_output = "value"
    column_outputs = ("value", "low", "high")

    @property
    def _target(self) -> Quantity:
        return cast(Quantity, self.schema.target)

    @property
    def _floor(self) -> float:
        """What was never negative in training is never predicted so."""
        return 0.0 if self._target.fitted.lowest >= 0 else -math.inf

    @property
    def _stretch(self) -> float:
        return float(self.calibration.get("interval_stretch", 1.0))

    def _objective(self, hparams: HParams) -> regression_losses.Squared:
        column = self.schema.layout.label_column
        return regression_losses.choose(column, self._target.fitted, hparams)

    def _scaled(self, values: Any, hparams: HParams) -> tf.Tensor:
        values = tf.convert_to_tensor(values, self._target.dtype)
        return tf.cast(self._objective(hparams).scaled(values), tf.float32)

    def _in_users_units(self, scaled: tf.Tensor, hparams: HParams) -> tf.Tensor:
        values = self._objective(hparams).unscaled(tf.cast(scaled, self._target.dtype))
        return tf.maximum(values, self._floor)

    def _estimate(self, hidden: Hidden, hparams: HParams) -> _Estimate:
        output, *reaches = tf.unstack(self.logits(hidden, 3, from_zero=True), axis=1)
        center = self._objective(hparams).estimate(output)
        center = tf.maximum(center, self._scaled(self._floor, hparams))
        return _Estimate(output, center, *(tf.nn.softplus(r) + _SHORTEST_REACH for r in reaches))

    def loss(self, hidden: Hidden, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        labels, guess = tf.cast(labels, self._target.dtype), self._estimate(hidden, hparams)
        is_known = ~tf.math.is_nan(labels)
        true = tf.where(is_known, self._scaled(labels, hparams), 0.0)
        losses = self._objective(hparams).losses(guess.output, true)
        error, metrics = true - tf.stop_gradient(guess.center), None
        weights = hidden.weights() * tf.cast(is_known, tf.float32)
        if training:
            misfit = _pinball(error - guess.above) + _pinball(-error - guess.below)
            losses += head.gradient_only(misfit)
        else:
            # The stretch at which the interval would just hold the true value.
            needed = tf.maximum(error / guess.above, -error / guess.below)
            needed = tf.where(labels < self._floor, math.inf, needed)
            columns = (labels, self._in_users_units(guess.center, hparams), needed, weights)
            rows = tf.stack([tf.cast(column, tf.float64) for column in columns], axis=1)
            metrics = _metrics(tf.boolean_mask(rows, weights > 0))
        return Loss(*head.weighted_mean(losses, weights), metrics)

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        guess = self._estimate(hidden, hparams)
        scaled = {
            "value": guess.center,
            "low": guess.center - self._stretch * guess.below,
            "high": guess.center + self._stretch * guess.above,
        }
        outputs = {name: self._in_users_units(values, hparams) for name, values in scaled.items()}
        return {
            head.DEFAULT_SIGNATURE: Signature(outputs),
            head.REGRESSION: Signature({"value": tf.cast(outputs["value"], tf.float32)}),
        }

    def directions(self) -> dict[str, Direction]:
        return {"rmse": "min", "mae": "min", "r2": "max", "spearman": "max", "loss": "min"}

    def default_metric(self, hparams: HParams) -> str:
        return self._objective(hparams).best_metric

    def notes(self, hparams: HParams) -> list[str]:
        name = self._objective(hparams).name
        if name in (hparams.regression_loss, regression_losses.Squared.name):
            return []
        column = self.schema.layout.label_column
        return [f"The values of {column!r} are skewed, so regression_loss is {name}."]

    def calibrate(self, results: Mapping[str, Any], hparams: HParams) -> Json:
        needed, weights = results["rows"][np.argsort(results["rows"][:, 2]), 2:].T
        passed = np.cumsum(weights) * len(weights) / weights.sum()  # 1, 2, 3... if all are equal
        rank = np.searchsorted(passed, _COVERAGE * (len(needed) + 1)) + 1
        finite = needed[:rank][np.isfinite(needed[:rank])]
        is_too_few = rank > len(finite)  # to show that the interval could be narrower
        return {"interval_stretch": float(finite.max(initial=1.0 if is_too_few else 0.0))}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        true, value, needed, weights = results["rows"].T
        with np.errstate(all="ignore"):  # a figure that these rows leave undefined is left out
            figures = {
                **_errors(true, value, weights),
                "spearman": _spearman(true, value, weights),
                "coverage": np.dot(needed <= self._stretch, weights) / weights.sum(),
            }
        rest = {name: results[name] for name in ("global_step", "loss")}
        return super().summarise({**rest, **figures}, data) | {"examples": len(true)}

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        """A loss that aims at the median is compared by the absolute error."""
        training, held_out = data.labelled(self.schema.layout.label_column, np.isfinite)
        if not (len(training.labels) and len(held_out.labels)):
            return {}
        true, order = held_out.labels.astype(float), np.argsort(training.labels)
        if self.default_metric(hparams) == "rmse":
            names, answers = ("rmse", "mae"), {"constant": training.mean(training.labels)}
        else:
            middle = np.searchsorted(np.cumsum(training.weights[order]), len(order) / 2)
            names, answers = ("mae", "rmse"), {"constant": training.labels[order[middle]]}
        if training.inputs is not None:
            answers["linear"] = np.maximum(baselines.ridge(training, held_out.inputs), self._floor)
        errors = {name: _errors(true, value, held_out.weights) for name, value in answers.items()}
        return {name: {key: found[key] for key in names} for name, found in errors.items()}

    def formatter(self) -> Step:
        return step(head.outputs_by_row, names=self.column_outputs)

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        true, value = np.array(labels, float), np.array([one["value"] for one in predictions])

        def error(name: str) -> Metric:
            return lambda weights: float(_errors(true, value, weights)[name])

        errors = {name: error(name) for name in ("rmse", "mae", "r2")}
        return errors | {"spearman": functools.partial(_spearman, true, value)}

    def mistakes(self, data: Evaluation, predict: Predict) -> Json:
        """Some `points` for the charts, and the `worst` examples."""
        said = head.joined(predict(["value", "low", "high"]))
        said["label"] = self.true_labels(data)
        known = np.flatnonzero(np.isfinite(list(said.values())).all(axis=0))
        errors = np.abs(said["label"] - said["value"])
        worst = known[np.argsort(-errors[known], kind="stable")[: head.MOST_MISTAKES]]
        sample = known[:: max(1, math.ceil(len(known) / _MOST_POINTS))]
        return {
            "points": {name: values[sample].tolist() for name, values in said.items()},
            "worst": [
                {name: float(values[index]) for name, values in said.items()} | shown
                for index, shown in zip(worst, self.shown(data, worst), strict=True)
            ],
        }

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        if not mistakes:
            return []
        return [
            residuals.charts(self.title("Predictions"), mistakes["points"]),
            residuals.worst(self.title("Largest errors"), mistakes["worst"]),
        ]


def _pinball(excess: tf.Tensor) -> tf.Tensor:
    """Least when the error passes the reach as often as one side of the interval allows."""
    tail = (1 - _COVERAGE) / 2
    return tf.maximum((1 - tail) * excess, -tail * excess)


def _metrics(batch: tf.Tensor) -> dict[str, Any]:
    """Keeps every row, since ranks and quantiles need them all. The store grows by doubling."""
    count = head.running_total("count", [])
    store = head.running_total("rows", [0, 4], grows=True)
    start = tf.cast(count, tf.int32)
    end = start + tf.shape(batch)[0]
    grown = tf.cond(
        end > tf.shape(store)[0],
        lambda: tf.size(store.assign(tf.pad(store, [[0, end], [0, 0]]))),
        lambda: 0,
    )
    with tf.control_dependencies([grown]):
        written = store.scatter_update(tf.IndexedSlices(batch, tf.range(start, end))).op
    with tf.control_dependencies([written]):
        update = count.assign(tf.cast(end, tf.float64)).op
    rows = store[: tf.cast(count, tf.int32)]
    errors = tf.abs(rows[:, 0] - rows[:, 1])
    shares = rows[:, 3] / tf.reduce_sum(rows[:, 3])
    rmse, mae = tf.sqrt(tf.reduce_sum(shares * tf.square(errors))), tf.reduce_sum(shares * errors)
    return {"rows": (rows, update), "rmse": (rmse, update), "mae": (mae, update)}


def _errors(true: np.ndarray, value: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """NaN or infinite where these rows leave one undefined."""
    with np.errstate(all="ignore"):
        squared, absolute, mean = (
            np.dot(one, weights) / weights.sum()
            for one in ((true - value) ** 2, np.abs(true - value), true)
        )
        variance = np.dot((true - mean) ** 2, weights) / weights.sum()
        return {"rmse": np.sqrt(squared), "mae": absolute, "r2": 1 - squared / variance}


def _spearman(true: np.ndarray, value: np.ndarray, weights: np.ndarray) -> float:
    ranks = [_centred_ranks(one, weights) * np.sqrt(weights) for one in (true, value)]
    return float(np.dot(*ranks) / np.prod(np.linalg.norm(ranks, axis=1)))


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A weight counts as that many copies, and equal values share the mean of their ranks."""
    _, places = np.unique(values, return_inverse=True)
    counts = np.bincount(places, weights)
    return np.asarray((np.cumsum(counts) - counts / 2 - counts.sum() / 2)[places])

"""The losses of regression. Each has a scale, on which the labels lie near 0 and spread about 1."""

import dataclasses
from typing import ClassVar

import tensorflow as tf

from input_fns.targets.regression import Distribution
from zoo.base.errors import ZooError
from zoo.hparams import HParams

_HEAVY_TAILS = 5.0  # deviation over spread; it is 1.5 for a normal distribution
_MANY_ZEROS = 0.2
_LARGEST_EXPONENT = 30.0


@dataclasses.dataclass(frozen=True)
class Squared:
    name: ClassVar[str] = "squared"
    best_metric: ClassVar[str] = "rmse"

    labels: Distribution
    hparams: HParams

    def center_and_unit(self) -> tuple[float, float]:
        return self.labels.mean, self.labels.deviation

    def scaled(self, values: tf.Tensor) -> tf.Tensor:
        center, unit = self.center_and_unit()
        return (values - center) / unit

    def unscaled(self, scaled: tf.Tensor) -> tf.Tensor:
        center, unit = self.center_and_unit()
        return scaled * unit + center

    def estimate(self, output: tf.Tensor) -> tf.Tensor:
        """What the network's output stands for, on the scale."""
        return output

    def losses(self, output: tf.Tensor, true: tf.Tensor) -> tf.Tensor:
        """`true` is on the scale."""
        return tf.square(output - true)


class Absolute(Squared):
    name, best_metric = "absolute", "mae"

    def center_and_unit(self) -> tuple[float, float]:
        """Outliers decide neither."""
        return self.labels.median, min(self.labels.deviation, 3 * self.labels.spread)

    def losses(self, output: tf.Tensor, true: tf.Tensor) -> tf.Tensor:
        return tf.abs(output - true)


class Huber(Absolute):
    name, best_metric = "huber", "loss"

    def losses(self, output: tf.Tensor, true: tf.Tensor) -> tf.Tensor:
        error = tf.abs(output - true)
        near = tf.minimum(error, self.hparams.huber_delta)
        return near * (error - near / 2)


class SquaredLog(Squared):
    """asinh is the logarithm far from zero, and also takes zero and negative numbers."""

    name, best_metric = "log", "loss"

    def center_and_unit(self) -> tuple[float, float]:
        return self.labels.log_mean, self.labels.log_deviation

    def scaled(self, values: tf.Tensor) -> tf.Tensor:
        return super().scaled(tf.asinh(values / self.labels.log_unit))

    def unscaled(self, scaled: tf.Tensor) -> tf.Tensor:
        return tf.sinh(super().unscaled(scaled)) * self.labels.log_unit


class Poisson(Squared):
    """The output is a log rate. The scale is the square root, on which counts vary evenly."""

    name = "poisson"

    def center_and_unit(self) -> tuple[float, float]:
        return 1.0, min(1.0, self.labels.deviation / self.labels.mean) / 2

    def scaled(self, values: tf.Tensor) -> tf.Tensor:
        return super().scaled(tf.sqrt(tf.nn.relu(values) / self.labels.mean))

    def unscaled(self, scaled: tf.Tensor) -> tf.Tensor:
        return tf.square(tf.nn.relu(super().unscaled(scaled))) * self.labels.mean

    def _log_rate(self, output: tf.Tensor) -> tf.Tensor:
        return tf.minimum(2 * self.center_and_unit()[1] * output, _LARGEST_EXPONENT)

    def estimate(self, output: tf.Tensor) -> tf.Tensor:
        return super().scaled(tf.exp(self._log_rate(output) / 2))

    def losses(self, output: tf.Tensor, true: tf.Tensor) -> tf.Tensor:
        """The deviance."""
        log_rate, count = self._log_rate(output), tf.square(super().unscaled(true))
        deviance = 2 * (tf.exp(log_rate) - count * (1 + log_rate) + tf.math.xlogy(count, count))
        return deviance / (2 * self.center_and_unit()[1]) ** 2


_LOSSES = {kind.name: kind for kind in (Squared, Absolute, Huber, SquaredLog, Poisson)}


def choose(column: str, labels: Distribution, hparams: HParams) -> Squared:
    name = _suited(labels) if hparams.regression_loss == "auto" else hparams.regression_loss
    if name == Poisson.name and (labels.lowest < 0 or labels.mean <= 0):
        raise ZooError(
            f"regression_loss=poisson is for amounts of 0 or more, and {column!r} goes down to "
            f"{labels.lowest:g}; choose another loss"
        )
    return _LOSSES[name](labels, hparams)


def _suited(labels: Distribution) -> str:
    piles_up_at_zero = labels.skew > 1 and 0 <= labels.lowest < labels.spread
    has_heavy_tails = labels.deviation > _HEAVY_TAILS * labels.spread
    if piles_up_at_zero and (labels.zeros > _MANY_ZEROS or not has_heavy_tails):
        return Poisson.name
    return SquaredLog.name if has_heavy_tails else Squared.name

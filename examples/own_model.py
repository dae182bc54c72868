"""A regression model of your own, which gets every command and hook.

It predicts the body mass of Palmer penguins from penguins.csv:

    zoo train --user_module=examples/own_model.py --model=penguin_mass --data=penguins.csv
"""

import dataclasses
from typing import Any

import tensorflow as tf

import zoo


@dataclasses.dataclass(frozen=True, kw_only=True)
class MassHParams(zoo.HParams):
    units: int = 32
    learning_rate: float = 0.01
    ema_decay: float = 0.99


def input_fn(path: str) -> tf.data.Dataset:
    """Each example once. The zoo splits, shuffles, batches and repeats them."""
    rows = tf.data.experimental.CsvDataset(
        path, [float("nan")] * 4, header=True, na_value="NA", select_cols=[2, 3, 4, 5]
    )
    measured = rows.filter(lambda *cells: ~tf.math.is_nan(tf.add_n(cells)))
    return measured.map(lambda *cells: ({"millimetres": tf.stack(cells[:3])}, cells[3] / 1000))


def model_fn(features: Any, labels: Any, mode: str, params: Any) -> Any:
    hparams = params["hparams"]
    x = (features["millimetres"] - [44.0, 17.0, 200.0]) / [5.0, 2.0, 14.0]
    for name, units in (("hidden", hparams.units), ("output", 1)):
        kernel = tf.compat.v1.get_variable(f"{name}/kernel", [x.shape[1], units])
        bias = tf.compat.v1.get_variable(f"{name}/bias", initializer=tf.zeros([units]))
        x = tf.tanh(x @ kernel + bias) if name == "hidden" else x @ kernel + bias
    kilograms = x[:, 0]
    if mode == tf.estimator.ModeKeys.PREDICT:
        return zoo.make_spec(mode, hparams, predictions={"kilograms": kilograms})
    return zoo.make_spec(
        mode,
        hparams,
        loss=tf.reduce_mean(tf.square(kilograms - labels)),
        weight=tf.cast(tf.size(labels), tf.float32),
        metrics={"error": tf.compat.v1.metrics.mean_absolute_error(labels, kilograms)},
    )


zoo.register("penguin_mass", model_fn, input_fn, hparams=MassHParams, metrics={"error": "min"})

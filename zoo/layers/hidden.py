"""The stack of hidden layers that ends most networks."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from zoo.hparams import HParams
from zoo.layers.activation import relu
from zoo.layers.columns import Columns
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import batch_norm


def hidden_layers(
    x: tf.Tensor | Columns,
    sizes: Sequence[int],
    hparams: HParams,
    training: bool,
    *,
    normalise: bool = False,
) -> tf.Tensor:
    """For each size: dense, batch norm if asked for, ReLU, dropout."""
    for number, units in enumerate(sizes, start=1):
        name, norm = f"dense{number}", f"norm{number}"
        layer = x.dense if isinstance(x, Columns) else functools.partial(dense, x)
        x = layer(units, name, bias=not normalise)  # batch norm would cancel a bias
        if normalise:
            # A frozen layer keeps its statistics, so it must also train with them.
            x = batch_norm(x, training and hparams.trains(f"{norm}/scale"), norm)
        x = dropout(relu(x, name), hparams.dropout, training, name)
    return tf.concat(x.parts, axis=1) if isinstance(x, Columns) else x

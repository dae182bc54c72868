"""A new kind of target and its head: a number, learnt with the squared error."""

import numpy as np
import tensorflow as tf

from input_fns.targets.target import Target
from zoo.heads.head import DEFAULT_SIGNATURE, Head, Loss, Signature
from zoo.layers.dense import dense


class Amount(Target, name="amount"):
    kind = "amount"

    def store(self, rows):
        return {"amounts": tf.constant(np.array(rows.labels, np.float32))}

    def fit(self, training):
        amounts = np.concatenate([batch["amounts"] for batch in training.batches(["amounts"])])
        return {"mean": float(amounts.mean()), "deviation": float(amounts.std())}

    def encode(self, stored):
        return stored["amounts"]


class Regressor(Head, name="amount"):
    def _value(self, hidden):
        fitted = self.schema.target.fitted
        return dense(hidden.values, 1, "logits")[:, 0] * fitted["deviation"] + fitted["mean"]

    def loss(self, hidden, labels, hparams, training):
        value = self._value(hidden)
        mean = tf.reduce_mean(((value - labels) / self.schema.target.fitted["deviation"]) ** 2)
        metrics = None if training else {"mae": tf.compat.v1.metrics.mean(tf.abs(value - labels))}
        return Loss(mean, tf.cast(tf.size(labels), tf.float32), metrics)

    def signatures(self, hidden, hparams):
        return {DEFAULT_SIGNATURE: Signature({"value": self._value(hidden)})}

    def directions(self):
        return {"mae": "min", "loss": "min"}

"""What several of the networks share."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from benchmarks.peers.job import Job

Tensors = dict[str, tf.Tensor]


class Network(keras.Model):
    """Its output is its loss."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams, self.words = job.hparams, job.fitted.get("vocab_size", 0)
        self.seeds = keras.random.SeedGenerator(0)

    def compute_loss(self, x: Any, y: Any, y_pred: tf.Tensor, sample_weight: Any) -> tf.Tensor:
        return y_pred

    def dropout(self, x: tf.Tensor, rate: float, shape: Any = None) -> tf.Tensor:
        return keras.random.dropout(x, rate, shape, self.seeds) if rate else x

    def drop_ids(self, ids: tf.Tensor, unknown: Any, rate: Any) -> tf.Tensor:
        dropped = keras.random.uniform(ops.shape(ids), seed=self.seeds) < rate
        return tf.where(dropped, tf.cast(unknown, ids.dtype), ids)

    def drop_words(self, ids: tf.Tensor) -> tf.Tensor:
        rarity = ops.minimum(1.0, 3 * ops.cast(ids, "float32") / self.words)
        rate = ops.maximum(self.hparams.word_dropout, self.hparams.rare_word_dropout * rarity)
        return self.drop_ids(ids, 1, rate)


class Classifier(keras.Layer):
    """Hidden layers, the logits and the loss."""

    def __init__(self, job: Job, sizes: Sequence[int] = (), norm: bool = False) -> None:
        super().__init__()
        self.classes, self.smoothing = job.classes, job.hparams.label_smoothing
        self.parts = []
        for units in sizes:
            self.parts.append(layers.Dense(units, use_bias=not norm))
            if norm:
                self.parts.append(layers.BatchNormalization())
            self.parts.extend([layers.ReLU(), layers.Dropout(job.hparams.dropout)])
        self.parts.append(layers.Dense(job.classes))

    def call(self, x: tf.Tensor, labels: tf.Tensor, training: bool = True) -> tf.Tensor:
        for part in self.parts:
            x = part(x)
        targets, logits = tf.one_hot(labels, self.classes), ops.cast(x, "float32")
        return ops.mean(
            keras.losses.categorical_crossentropy(targets, logits, True, self.smoothing)
        )


class Bidirectional(keras.Layer):
    """[B, T, inputs] -> [B, T, 2 * units]. A reversed copy is cheaper than a mask."""

    def __init__(self, kind: type[keras.Layer], units: int) -> None:
        super().__init__()
        self.parts = [kind(units, return_sequences=True) for _ in range(2)]

    def call(self, x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        backward = self.parts[1](tf.reverse_sequence(x, length, seq_axis=1))
        return tf.concat([self.parts[0](x), tf.reverse_sequence(backward, length, seq_axis=1)], 2)

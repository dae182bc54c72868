"""mnist_cnn, dnn_classifier and gru_classifier."""

import tensorflow as tf
from keras import layers, ops

from benchmarks.peers.job import Job
from benchmarks.peers.keras3.layers import Bidirectional, Classifier, Network, Tensors


class MnistCnn(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        hparams, self.parts = job.hparams, []
        for filters in hparams.filters:
            self.parts.append(layers.Conv2D(filters, hparams.kernel_size, padding="same"))
            self.parts.extend([layers.MaxPool2D(hparams.pool_size, padding="same"), layers.ReLU()])
        self.parts.append(layers.Flatten())
        self.classifier = Classifier(job, hparams.hidden)

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        x = ops.cast(batch["image"], self.compute_dtype) / 255
        for part in self.parts:
            x = part(x)
        return self.classifier(x, batch["labels"])


class DnnClassifier(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.embedding = layers.Embedding(self.words, job.hparams.embedding_size)
        self.flatten = layers.Flatten()
        self.classifier = Classifier(job, job.hparams.hidden, job.hparams.batch_norm)

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        ids = batch["categories"]
        ids = self.drop_ids(ids, tf.range(ids.shape[1]), self.hparams.category_dropout)
        x = ops.concatenate([batch["numbers"], self.flatten(self.embedding(ids))], axis=1)
        return self.classifier(x, batch["labels"])


class GruClassifier(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        hparams = job.hparams
        self.embedding = layers.Embedding(self.words, hparams.embedding_size)
        self.affixes = layers.Embedding(job.fitted["affix_count"], hparams.affix_size)
        self.shapes = layers.Embedding(job.fitted["shape_count"], 16)
        self.grus = [Bidirectional(layers.GRU, units) for units in hparams.units]
        self.classifier = Classifier(job, hparams.hidden, hparams.batch_norm)

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        length = batch["length"]
        words = self.embedding(self.drop_words(batch["words"]))
        x = tf.concat([words, *tf.unstack(self.affixes(batch["affixes"]), 2, axis=2)], axis=2)
        x = self.dropout(x, self.hparams.embedding_dropout)
        x = tf.concat([x, self.shapes(batch["shapes"])], axis=2)
        for gru in self.grus:
            x = self.dropout(gru(x, length), self.hparams.dropout, (None, 1, None))
        present = tf.sequence_mask(length, tf.shape(x)[1], x.dtype)[..., None]
        mean = ops.sum(x * present, axis=1) / ops.cast(ops.maximum(length, 1), x.dtype)[:, None]
        largest = ops.max(x + 1e4 * (present - 1), axis=1)
        return self.classifier(tf.concat([mean, largest], axis=1), batch["labels"])

"""bert. As in ours, the last layer computes [CLS] alone."""

import keras
import tensorflow as tf
from keras import layers

from benchmarks.peers.job import Job
from benchmarks.peers.keras3.layers import Classifier, Network, Tensors


def pack(x: tf.Tensor, places: tf.Tensor | None) -> tf.Tensor:
    return tf.reshape(x, [-1, *x.shape[2:]]) if places is None else tf.gather_nd(x, places)


def unpack(x: tf.Tensor, places: tf.Tensor | None, present: tf.Tensor) -> tf.Tensor:
    shape = [present.shape[0], tf.shape(present)[1], x.shape[1]]
    return tf.reshape(x, shape) if places is None else tf.scatter_nd(places, x, shape)


class Layer(keras.Layer):
    def __init__(self, job: Job, is_last: bool) -> None:
        super().__init__()
        hparams, size = job.hparams, job.hparams.hidden_size
        self.heads, self.is_last = hparams.heads, is_last
        self.query, self.key_value = layers.Dense(size), layers.Dense(2 * size)
        self.mix, self.narrow = layers.Dense(size), layers.Dense(size)
        self.widen = layers.Dense(hparams.intermediate_size, "gelu")
        self.norms = [layers.LayerNormalization(epsilon=1e-12) for _ in range(2)]
        self.dropout = layers.Dropout(hparams.dropout)
        self.attention_dropout = layers.Dropout(hparams.attention_dropout)

    def call(
        self, x: tf.Tensor, places: tf.Tensor | None, present: tf.Tensor, training: bool = True
    ) -> tf.Tensor:
        rows, size = present.shape[0], x.shape[1]
        memory = unpack(self.key_value(x), places, present)
        if self.is_last:
            x = unpack(x, places, present)[:, 0]
        query = self.query(x) if self.is_last else unpack(self.query(x), places, present)
        query, key, value = (
            tf.transpose(tf.reshape(part, [rows, -1, self.heads, size // self.heads]), [0, 2, 1, 3])
            for part in (query * (size // self.heads) ** -0.5, *tf.split(memory, 2, axis=2))
        )
        hidden = tf.cast(tf.where(present, 0.0, -1e9), x.dtype)[:, None, None]
        weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) + hidden)
        mixed = tf.transpose(tf.matmul(self.attention_dropout(weights), value), [0, 2, 1, 3])
        mixed = pack(tf.reshape(mixed, [rows, -1, size]), None if self.is_last else places)
        x = self.norms[0](x + self.dropout(self.mix(mixed)))
        return self.norms[1](x + self.dropout(self.narrow(self.widen(x))))


class Bert(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        hparams, pieces = job.hparams, job.fitted["wordpiece"]
        entries = (pieces["vocab_size"], pieces["positions"], 2)
        self.packed = "packed" in job.choices
        self.tables = [layers.Embedding(count, hparams.hidden_size) for count in entries]
        self.norm = layers.LayerNormalization(epsilon=1e-12)
        self.stack = [Layer(job, i == hparams.layers - 1) for i in range(hparams.layers)]
        self.pooler = layers.Dense(hparams.hidden_size, "tanh")
        self.classifier = Classifier(job)

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        ids, rate = batch["ids"], self.hparams.dropout
        steps = tf.broadcast_to(tf.range(tf.shape(ids)[1]), tf.shape(ids))
        present = steps < batch["length"][:, None]
        places = tf.cast(tf.where(present), tf.int32) if self.packed else None
        lookups = zip(self.tables, (ids, steps, batch["segments"]), strict=True)
        x = tf.add_n([table(pack(found, places)) for table, found in lookups])
        x = self.dropout(self.norm(x), rate)
        for layer in self.stack:
            x = layer(x, places, present)
        return self.classifier(self.dropout(self.pooler(x), rate), batch["labels"])

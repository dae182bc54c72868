"""lm: an LSTM with tied embeddings, a carried state and our sampled softmax."""

import math

import tensorflow as tf
from keras import layers, ops

from benchmarks.peers.job import Job
from benchmarks.peers.keras3.layers import Network, Tensors


class Lm(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        hparams = job.hparams
        size = hparams.hidden_size
        self.embedding = layers.Embedding(self.words, size)
        self.bias = self.add_weight(shape=(self.words,), initializer="zeros", autocast=False)
        settings = {"return_sequences": True, "return_state": True}
        self.lstms = [
            layers.LSTM(size, unroll="unroll" in job.choices, **settings)
            for _ in range(hparams.layers)
        ]
        shape = (hparams.layers, 2, hparams.batch_size, size)
        self.carried = self.add_weight(shape=shape, initializer="zeros", trainable=False)

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        x = self.dropout(self.embedding(batch["ids"][:, :-1]), self.hparams.dropout)
        before, after = self.carried * ops.cast(batch["continues"], x.dtype)[:, None], []
        for lstm, state in zip(self.lstms, tf.unstack(before), strict=True):
            x, *last = lstm(x, initial_state=tf.unstack(state))
            x = self.dropout(x, self.hparams.dropout)
            after.append(last)
        self.carried.assign(tf.cast(after, tf.float32))
        x, labels = tf.reshape(x, [-1, x.shape[-1]]), tf.reshape(batch["ids"][:, 1:], [-1])
        table, bias = self.embedding.embeddings, self.bias
        if 0 < 2 * self.hparams.softmax_samples <= self.words:
            rows, correction, labels = self.sample(labels)
            table, bias = self.embedding(rows), tf.gather(bias, rows) - correction
        logits = tf.cast(tf.matmul(x, tf.cast(table, x.dtype), transpose_b=True), tf.float32)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            labels, tf.nn.bias_add(logits, bias)
        )
        return ops.mean(losses)

    def sample(self, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The batch's labels, the most frequent words, and draws from Zipf's law over the rest."""
        certain = self.hparams.softmax_samples // 2
        drawn = self.hparams.softmax_samples - certain
        step = math.log((self.words + 1) / (certain + 1)) / drawn
        strata = tf.range(drawn, dtype=tf.float32) + tf.random.uniform([drawn])
        ranks = ops.clip(tf.floor((certain + 1) * tf.exp(strata * step)), certain + 1, self.words)
        ids = tf.concat([tf.range(certain), tf.cast(ranks, tf.int32) - 1], axis=0)
        correction = tf.pad(ops.log(ops.log1p(1 / ranks) / step), [[certain, 0]])
        own, places = tf.unique(labels)
        is_label = tf.scatter_nd(own[:, None], tf.ones_like(own), [self.words])
        others = tf.equal(tf.gather(is_label, ids), 0)
        correction = tf.pad(correction[others], [[tf.size(own), 0]])
        return tf.concat([own, ids[others]], axis=0), correction, places

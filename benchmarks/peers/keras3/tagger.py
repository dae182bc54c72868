"""tagger: words, spellings and columns, a BiLSTM and a CRF."""

import keras
import tensorflow as tf
from keras import layers

from benchmarks.peers.job import Job
from benchmarks.peers.keras3.layers import Bidirectional, Network, Tensors


class Crf(keras.Layer):
    """As in ours, a step is one product of rescaled probabilities, not a logsumexp over pairs."""

    def __init__(self, states: int) -> None:
        super().__init__(dtype="float32")
        self.start, self.end, self.transitions = (
            self.add_weight(shape=shape, initializer="zeros")
            for shape in ((states,), (states,), (states, states))
        )

    def call(self, scores: tf.Tensor, labels: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """The loss for each token, on average."""
        steps, moves = tf.shape(scores)[1], tf.exp(self.transitions)
        scores += tf.one_hot(0, steps)[:, None] * self.start
        scores += tf.one_hot(length - 1, steps)[..., None] * self.end
        scores -= tf.stop_gradient(tf.reduce_max(scores, axis=2, keepdims=True))
        path = tf.gather(scores, labels, batch_dims=2)
        pairs = tf.stack([labels[:, :-1], labels[:, 1:]], axis=2)
        path += tf.pad(tf.gather_nd(self.transitions, pairs), [[0, 0], [1, 0]])

        def step(before: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
            weights = before * own
            return weights / tf.reduce_sum(weights, axis=1, keepdims=True) @ moves

        own = tf.exp(tf.transpose(scores, [1, 0, 2]))
        ones = tf.ones_like(own[0])
        before = tf.concat([[ones], tf.scan(step, own, ones)[:-1]], axis=0)
        losses = tf.transpose(tf.math.log(tf.reduce_sum(before * own, axis=2))) - path
        present = tf.sequence_mask(length, steps, tf.float32)
        return tf.reduce_sum(losses * present) / tf.reduce_sum(present)


class Tagger(Network):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        hparams, fitted = job.hparams, job.fitted
        self.embedding = layers.Embedding(self.words, hparams.embedding_size)
        self.letters = layers.Embedding(fitted["alphabet_size"], hparams.character_size)
        self.convolution = layers.Dense(hparams.character_filters)
        self.columns = {
            name: layers.Embedding(size, hparams.column_size)
            for name, size in fitted["column_sizes"].items()
        }
        self.lstms = [Bidirectional(layers.LSTM, units) for units in hparams.units]
        self.logits, self.crf = layers.Dense(job.classes), Crf(job.classes)

    def spell(self, characters: tf.Tensor) -> tf.Tensor:
        """[words, L] -> [words, filters], with no arithmetic on padding."""
        places = tf.where((characters > 0) | tf.equal(tf.range(tf.shape(characters)[1]), 0))
        trigrams = tf.signal.frame(tf.pad(characters, [[0, 0], [1, 1]]), 3, 1)
        x = self.letters(tf.gather_nd(trigrams, places))
        return tf.math.segment_max(
            self.convolution(tf.reshape(x, [-1, 3 * x.shape[2]])), places[:, 0]
        )

    def call(self, batch: Tensors, training: bool = True) -> tf.Tensor:
        hparams, length = self.hparams, batch["length"]
        parts = [
            self.embedding(self.drop_words(batch["words"])),
            tf.gather_nd(self.spell(batch["characters"]), batch["spellings"][..., None]),
        ]
        for name, column in self.columns.items():
            kept = self.drop_ids(tf.ones_like(length), 0, hparams.column_dropout)
            parts.append(column(tf.where(kept[:, None] > 0, batch[name], 1)))
        x = tf.concat(parts, axis=2)
        for lstm in self.lstms:
            x = lstm(self.dropout(x, hparams.dropout), length)
        return self.crf(self.logits(self.dropout(x, hparams.dropout)), batch["labels"], length)

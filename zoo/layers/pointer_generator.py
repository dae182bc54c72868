"""A decoder that writes a token of its vocabulary or copies one of the source (See et al., 2017).

R rows, S source tokens, V tokens in the vocabulary. One that is not there has the id V + its first
place in the source.
"""

from typing import NamedTuple

import tensorflow as tf

from zoo.kernels.product import matmul
from zoo.layers.dense import dense_weights
from zoo.layers.variables import constant, glorot, variable

_ABSENT = -1e9
_UNBIASED = ("recurrent", "query", "places")  # each is added to a layer that has a bias
_PLACE_SCALE = 4.0  # so that these three inputs count beside hundreds of others


class Memory(NamedTuple):
    values: tf.Tensor  # [R, S, width]
    keys: tf.Tensor  # [R, S, attention]
    present: tf.Tensor  # [R, S]


class DecoderState(NamedTuple):
    cell: tf.Tensor  # [R, units]
    output: tf.Tensor
    context: tf.Tensor  # [R, width]
    attention: tf.Tensor  # [R, S]
    coverage: tf.Tensor  # [R, S]: the sum of all attention so far


class PointerGenerator:
    """Makes its variables at once, so that it can then be called inside a loop."""

    def __init__(self, inputs: int, width: int, units: int, attention: int, tokens: int) -> None:
        shapes = {
            "start": (width, units),
            "inputs": (inputs, 4 * units),
            "recurrent": (width + units, 4 * units),
            "keys": (width, attention),
            "query": (units, attention),
            "places": (3, attention),
            "mixed": (width + units, units),
            "switch": (width + units + inputs, 1),
            "logits": (units, tokens),
        }
        self._widths = width, units
        self._layers = {
            name: dense_weights(*shape, tf.float32, name, name not in _UNBIASED, glorot)
            for name, shape in shapes.items()
        }
        self._score = variable("score/scale", [attention], constant(attention**-0.5))

    def _dense(self, name: str, *parts: tf.Tensor) -> tf.Tensor:
        kernel, bias = self._layers[name]
        x = tf.concat(parts, axis=-1)
        y = matmul(tf.reshape(x, [-1, kernel.shape[0]]), kernel, bias)
        if x.shape.rank == 2:
            return y
        return tf.reshape(y, [*tf.unstack(tf.shape(x)[:-1]), kernel.shape[1]])

    def read(self, values: tf.Tensor, present: tf.Tensor) -> tuple[Memory, DecoderState]:
        """From the encoder's values, which are 0 on padding."""
        shares = tf.cast(present, tf.float32)
        mean = tf.reduce_sum(values, axis=1) / tf.reduce_sum(shares, axis=1, keepdims=True)
        cell, nowhere = self._dense("start", mean), tf.zeros_like(shares)
        state = DecoderState(cell, tf.tanh(cell), mean, nowhere, nowhere)
        return Memory(values, self._dense("keys", values), present), state

    def project(self, embedded: tf.Tensor) -> tf.Tensor:
        """The part of the LSTM's gates that the last token gives, for any number of steps."""
        return self._dense("inputs", embedded)

    def advance(self, state: DecoderState, projected: tf.Tensor, memory: Memory) -> DecoderState:
        context, output = (
            tf.ensure_shape(x, [None, size])
            for x, size in zip((state.context, state.output), self._widths, strict=True)
        )
        i, f, g, o = tf.split(projected + self._dense("recurrent", context, output), 4, axis=1)
        cell = tf.sigmoid(f + 1) * state.cell + tf.sigmoid(i) * tf.tanh(g)
        output = tf.sigmoid(o) * tf.tanh(cell)

        # Beside the coverage it sees where it last looked, and the place after that, which makes
        # copying in order easy to learn (Chorowski et al., 2015).
        following = tf.pad(state.attention, [[0, 0], [1, 0]])[:, :-1]
        places = tf.stack([state.coverage, state.attention, following], axis=2)
        query = self._dense("query", output)[:, tf.newaxis]
        energy = tf.tanh(memory.keys + query + self._dense("places", _PLACE_SCALE * places))
        attention = tf.nn.softmax(
            tf.where(memory.present, tf.reduce_sum(energy * self._score, axis=2), _ABSENT)
        )
        context = matmul(attention[:, tf.newaxis], memory.values)[:, 0]
        return DecoderState(cell, output, context, attention, state.coverage + attention)

    def mix(self, state: DecoderState) -> tf.Tensor:
        return tf.tanh(self._dense("mixed", state.context, state.output))

    def choices(
        self, mixed: tf.Tensor, state: DecoderState, embedded: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The probabilities of writing each token [R, V], and of copying each place [R, S]."""
        writes = tf.sigmoid(self._dense("switch", state.context, state.output, embedded))
        return writes * tf.nn.softmax(self._dense("logits", mixed)), (1 - writes) * state.attention


def coverage_loss(states: DecoderState) -> tf.Tensor:
    """[R]: how much of the attention goes where attention has been."""
    return tf.reduce_sum(tf.minimum(states.attention, states.coverage - states.attention), axis=1)


def merged(written: tf.Tensor, copied: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
    """[R, V + S]: the probability of each token, however it comes about."""
    rows = tf.zeros_like(source_ids) + tf.range(tf.shape(source_ids)[0])[:, tf.newaxis]
    room = tf.pad(written, [[0, 0], [0, tf.shape(copied)[1]]])
    return tf.tensor_scatter_nd_add(room, tf.stack([rows, source_ids], axis=2), copied)

"""An LSTM (Hochreiter and Schmidhuber, 1997) without peepholes."""

import math

import tensorflow as tf

from zoo.layers.variables import constant, uniform, variable

State = tuple[tf.Tensor, tf.Tensor]  # the cell and the output, each [B, units]


class Lstm:
    """Makes its variables at once, so that it can then be called inside a loop.

    The kernel's rows are the inputs, then the state. Its columns are the gates: input, forget,
    candidate, output.
    """

    def __init__(self, inputs: int, units: int, name: str) -> None:
        self.units = units
        with tf.compat.v1.variable_scope(name):
            initializer = uniform(1 / math.sqrt(units))
            self._kernel = variable("kernel", [inputs + units, 4 * units], initializer)
            self._bias = variable("bias", [4 * units], constant(0.0))

    def zero_state(self, batch: tf.Tensor | int) -> State:
        zeros = tf.zeros([batch, self.units])
        return zeros, zeros

    def __call__(self, x: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """[T, B, inputs] -> [T, B, units], and the float32 state after them. T is at least 1."""
        unused = tf.zeros([self.units])
        steps = tf.raw_ops.BlockLSTMV2(
            seq_len_max=tf.shape(x, tf.int64)[0],
            x=tf.cast(x, tf.float32),
            cs_prev=state[0],
            h_prev=state[1],
            w=self._kernel,
            wci=unused,
            wcf=unused,
            wco=unused,
            b=self._bias,
        )
        return tf.cast(steps.h, x.dtype), (steps.cs[-1], steps.h[-1])


def bidirectional_lstm(x: tf.Tensor, length: tf.Tensor, units: int, name: str) -> tf.Tensor:
    """[B, T, inputs] -> [B, T, 2 * units]. Steps past `length` hold values that mean nothing."""

    def flipped(steps: tf.Tensor) -> tf.Tensor:
        return tf.reverse_sequence(steps, length, seq_axis=0, batch_axis=1)

    forward, backward = (Lstm(x.shape[-1], units, f"{name}/{d}") for d in ("forward", "backward"))
    start = forward.zero_state(tf.shape(x)[0])
    x = tf.transpose(x, [1, 0, 2])
    both = [forward(x, start)[0], flipped(backward(flipped(x), start)[0])]
    return tf.transpose(tf.concat(both, axis=2), [1, 0, 2])

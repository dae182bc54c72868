"""An LSTM (Hochreiter and Schmidhuber, 1997) without peepholes.

Only the state's product is inside the loop over time. The inputs' part of the gates, and every
weight's gradient, are single large products outside it.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from zoo.kernels import fused, library
from zoo.kernels.product import matmul
from zoo.layers.time_steps import TensorList, TimeSteps, in_both_directions
from zoo.layers.variables import constant, uniform, variable

LstmState = tuple[tf.Tensor, tf.Tensor]  # the cell and the output, each [B, units]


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

    def zero_state(self, batch: tf.Tensor | int) -> LstmState:
        zeros = tf.zeros([batch, self.units])
        return zeros, zeros

    def __call__(self, x: tf.Tensor, state: LstmState) -> tuple[tf.Tensor, LstmState]:
        """[T, B, inputs] -> [T, B, units], and the float32 state after them. T is at least 1.

        No gradient flows through either state.
        """
        time, batch = tf.shape(x)[0], tf.shape(x)[1]
        rows, steps = tf.reshape(x, [-1, x.shape[2]]), TimeSteps(tf.fill([time], batch))
        outputs, cells = self.over(rows, steps, [tf.cast(part, x.dtype) for part in state])
        cell, output = (
            tf.ensure_shape(tf.stop_gradient(tf.cast(y[-batch:], tf.float32)), state[0].shape)
            for y in (cells, outputs)
        )
        outputs = tf.reshape(outputs, [time, batch, self.units])
        return tf.ensure_shape(outputs, [*x.shape[:2], self.units]), (cell, output)

    def over(
        self, x: tf.Tensor, steps: TimeSteps, state: TensorList
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[N, inputs] -> the outputs and the cells, each [N, units]."""
        kernel, recurrent = tf.split(tf.cast(self._kernel, x.dtype), [x.shape[1], self.units])
        projected = matmul(x, kernel, tf.cast(self._bias, x.dtype))
        if library.suit(x):
            return fused.lstm(projected, recurrent, steps.sizes, *state)
        return _recur(projected, recurrent, state, steps)


def bidirectional_lstm(x: tf.Tensor, length: tf.Tensor, units: int, name: str) -> tf.Tensor:
    """[N, inputs] -> [N, 2 * units], where the N rows are the sequences one after another."""
    layers = [Lstm(x.shape[1], units, f"{name}/{way}") for way in ("forward", "backward")]

    def run(direction: int, rows: tf.Tensor, steps: TimeSteps) -> tf.Tensor:
        return layers[direction].over(rows, steps, [steps.zero_state(units, x.dtype)] * 2)[0]

    return in_both_directions(x, length, run)


def _recur(
    projected: tf.Tensor, recurrent: tf.Tensor, start: TensorList, steps: TimeSteps
) -> tuple[tf.Tensor, tf.Tensor]:
    units = recurrent.shape[0]

    @tf.custom_gradient
    def run(
        projected: tf.Tensor, recurrent: tf.Tensor, *start: tf.Tensor
    ) -> tuple[tuple, Callable]:
        def forward(inputs: TensorList, state: TensorList) -> tuple[TensorList, TensorList]:
            i, f, g, o = tf.split(inputs[0] + tf.matmul(state[1], recurrent), 4, axis=1)
            i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
            kept = f * state[0]
            cell = kept + i * g
            output = o * tf.tanh(cell)
            return [output, cell, state[1], kept, i, f, g, o], [cell, output]

        output, cell, earlier, kept, i, f, g, o = steps.scan(
            forward, [projected], start, [units] * 8, results=2
        )

        def gradients(upstream: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
            # Each gate's slope: of the cell for the first three, and of the output for the last.
            slopes = [
                tf.raw_ops.SigmoidGrad(y=i, dy=g),
                kept * (1 - f),
                tf.raw_ops.TanhGrad(y=g, dy=i),
                output * (1 - o),
            ]
            through_output = tf.raw_ops.TanhGrad(y=tf.tanh(cell), dy=o)
            transposed = tf.transpose(recurrent)

            def backward(inputs: TensorList, later: TensorList) -> tuple[TensorList, TensorList]:
                upstream, through_output, f, slopes = inputs
                d_output = upstream + later[1]
                d_cell = d_output * through_output + later[0]
                d_gates = tf.concat([d_cell, d_cell, d_cell, d_output], axis=1) * slopes
                return [d_gates], [d_cell * f, tf.matmul(d_gates, transposed)]

            inputs = [tf.convert_to_tensor(upstream), through_output, f, tf.concat(slopes, axis=1)]
            zeros = [steps.zero_state(units, f.dtype, backwards=True)] * 2
            (d_gates,) = steps.scan(backward, inputs, zeros, [4 * units], backwards=True)
            return [d_gates, tf.matmul(earlier, d_gates, transpose_a=True), None, None]

        return (output, cell), gradients

    return run(projected, recurrent, *start)

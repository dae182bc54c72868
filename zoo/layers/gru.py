"""A bidirectional GRU (Cho et al., 2014), with the reset gate applied as cuDNN applies it.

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


def bidirectional_gru(x: tf.Tensor, length: tf.Tensor, units: int, name: str) -> tf.Tensor:
    """[N, inputs] -> [N, 2 * units], where the N rows are the sequences one after another.

    A variable's first axis is the direction. The gates are in the order reset, update, candidate.
    """
    with tf.compat.v1.variable_scope(name):
        initializer = uniform(1 / math.sqrt(units))
        kernel, recurrent_kernel, bias, recurrent_bias = (
            tf.unstack(tf.cast(weights, x.dtype))
            for weights in (
                variable("kernel", [2, x.shape[1], 3 * units], initializer),
                variable("recurrent_kernel", [2, units, 3 * units], initializer),
                variable("bias", [2, 1, 3 * units], constant(0.0)),
                variable("recurrent_bias", [2, 1, units], constant(0.0)),
            )
        )

    def run(way: int, rows: tf.Tensor, steps: TimeSteps) -> tf.Tensor:
        projected = matmul(rows, kernel[way], tf.squeeze(bias[way], 0))
        inputs = (projected, recurrent_kernel[way], tf.squeeze(recurrent_bias[way], 0))
        return fused.gru(*inputs, steps.sizes) if library.suit(x) else _recur(*inputs, steps)

    return in_both_directions(x, length, run)


def _recur(projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, steps: TimeSteps) -> tf.Tensor:
    units, dtype = kernel.shape[0], kernel.dtype

    @tf.custom_gradient
    def run(projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def forward(inputs: TensorList, state: TensorList) -> tuple[TensorList, TensorList]:
            reset_x, update_x, candidate_x = tf.split(inputs[0], 3, axis=1)
            reset_h, update_h, candidate_h = tf.split(tf.matmul(state[0], kernel), 3, axis=1)
            reset, update = tf.sigmoid(reset_x + reset_h), tf.sigmoid(update_x + update_h)
            recalled = reset * tf.nn.bias_add(candidate_h, bias)
            candidate = tf.tanh(candidate_x + recalled)
            kept = update * (state[0] - candidate)
            output = candidate + kept
            return [output, state[0], reset, update, recalled, candidate, kept], [output]

        output, earlier, reset, update, recalled, candidate, kept = steps.scan(
            forward, [projected], [steps.zero_state(units, dtype)], [units] * 7
        )

        def gradients(upstream: tf.Tensor) -> list[tf.Tensor]:
            # The output's slope in each gate's argument, and in the state's part of the third.
            renewed = 1 - update
            of_candidate = tf.raw_ops.TanhGrad(y=candidate, dy=renewed)
            slopes = [of_candidate * recalled * (1 - reset), kept * renewed, of_candidate * reset]
            transposed = tf.transpose(kernel)

            def backward(inputs: TensorList, later: TensorList) -> tuple[TensorList, TensorList]:
                upstream, update, of_candidate, *slopes = inputs
                d_output = upstream + later[0]
                *d_gates, d_recalled = (d_output * slope for slope in slopes)
                from_state = tf.concat([*d_gates, d_recalled], axis=1)
                from_input = tf.concat([*d_gates, d_output * of_candidate], axis=1)
                d_state = d_output * update + tf.matmul(from_state, transposed)
                return [from_input, from_state], [d_state]

            from_input, from_state = steps.scan(
                backward,
                [upstream, update, of_candidate, *slopes],
                [steps.zero_state(units, dtype, backwards=True)],
                [3 * units] * 2,
                backwards=True,
            )
            d_bias = tf.raw_ops.BiasAddGrad(out_backprop=from_state)[2 * units :]
            return [from_input, tf.matmul(earlier, from_state, transpose_a=True), d_bias]

        return output, gradients

    return run(projected, kernel, bias)

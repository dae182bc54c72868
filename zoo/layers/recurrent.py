"""A bidirectional GRU (Cho et al., 2014), with the reset gate applied as cuDNN applies it."""

import math

import tensorflow as tf

from zoo.layers.variables import constant, uniform, variable


def bidirectional_gru(x: tf.Tensor, length: tf.Tensor, units: int, name: str) -> tf.Tensor:
    """[B, T, inputs] -> [B, T, 2 * units]. Steps past `length` hold values that mean nothing.

    Both directions run in one loop, as a leading axis of 2. Each meets its padding last, so the
    loop needs no mask. The gates are in the order reset, update, candidate.
    """
    inputs = x.shape[-1]
    with tf.compat.v1.variable_scope(name):
        initializer = uniform(1 / math.sqrt(units))
        kernel, recurrent_kernel, bias, recurrent_bias = (
            tf.cast(weights, x.dtype)
            for weights in (
                variable("kernel", [2, inputs, 3 * units], initializer),
                variable("recurrent_kernel", [2, units, 3 * units], initializer),
                variable("bias", [2, 1, 3 * units], constant(0.0)),
                variable("recurrent_bias", [2, 1, units], constant(0.0)),
            )
        )

        def step(state: tf.Tensor, from_input: tf.Tensor) -> tf.Tensor:
            from_state = tf.matmul(state, recurrent_kernel)  # [2, B, 3 * units]
            gates_x, candidate_x = tf.split(from_input, [2 * units, units], axis=2)
            gates_h, candidate_h = tf.split(from_state, [2 * units, units], axis=2)
            reset, update = tf.split(tf.sigmoid(gates_x + gates_h), 2, axis=2)
            candidate = tf.tanh(candidate_x + reset * (candidate_h + recurrent_bias))
            return candidate + update * (state - candidate)

        batch, steps = tf.shape(x)[0], tf.shape(x)[1]
        x = tf.transpose(x, [1, 0, 2])  # [T, B, inputs]
        both_ways = tf.reshape(tf.stack([x, _reversed(x, length)]), [2, -1, inputs])
        # The inputs' share of every step is one large product, outside the loop.
        projected = tf.reshape(tf.matmul(both_ways, kernel) + bias, [2, steps, batch, 3 * units])
        start = tf.zeros([2, batch, units], x.dtype)
        states = tf.scan(step, tf.transpose(projected, [1, 0, 2, 3]), start, parallel_iterations=1)
        forward, backward = tf.unstack(states, 2, axis=1)  # each [T, B, units]
        return tf.transpose(tf.concat([forward, _reversed(backward, length)], axis=2), [1, 0, 2])


def _reversed(x: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return tf.reverse_sequence(x, length, seq_axis=0, batch_axis=1)

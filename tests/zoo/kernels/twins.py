"""Builds a graph twice: with the kernels, and with stock ops for the independent answer."""

import numpy as np
import tensorflow as tf

from zoo.kernels import library


def normal(*shape, seed=0, scale=1.0):
    """Its first dimension is not static, as with packed tokens."""
    values = scale * np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)
    return tf.compat.v1.placeholder_with_default(values, [None, *shape[1:]])


def outcome(build, with_kernels, precision="float32"):
    """`build` gives (result, inputs). Returns the result, its gradients, and the ops used."""
    with tf.Graph().as_default() as graph:
        if with_kernels:
            library.allow(precision)
        y, inputs = build()
        variables = tf.compat.v1.trainable_variables()
        factors = tf.random.stateless_normal(tf.shape(y), [1, 2])
        gradients = tf.gradients(y * factors, [*inputs, *variables])
        # Or biases would be 0, and scales 1.
        shaken = [
            v.assign_add(0.1 * tf.random.stateless_normal(v.shape, [3, 4])) for v in variables
        ]
        with tf.compat.v1.Session() as session:
            session.run(tf.compat.v1.global_variables_initializer())
            session.run(shaken)
            values = session.run([y, *map(tf.convert_to_tensor, gradients)])
        return values, {op.type for op in graph.get_operations() if op.type.startswith("Zoo")}


def assert_twins_agree(build, op, tolerance=5e-6, precision="float32"):
    (fused, used), (stock, unused) = outcome(build, True, precision), outcome(build, False)
    assert op in used and not unused
    for found, expected in zip(fused, stock, strict=True):
        assert found.shape == expected.shape
        largest = np.abs(expected).max(initial=1.0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * largest)

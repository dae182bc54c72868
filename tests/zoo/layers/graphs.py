import contextlib

import numpy as np
import tensorflow as tf


@contextlib.contextmanager
def graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        yield session


def run(build):
    """With random weights, so that no bias or scale is at a value that hides a mistake."""
    with graph() as session:
        tf.compat.v1.train.create_global_step()
        with tf.compat.v1.variable_scope("", reuse=tf.compat.v1.AUTO_REUSE):
            outputs = build()
        session.run(tf.compat.v1.global_variables_initializer())
        random, weights = np.random.default_rng(0), {}
        for variable in tf.compat.v1.trainable_variables():
            weights[variable.op.name] = random.normal(0, 0.5, variable.shape)
            variable.load(weights[variable.op.name], session)
        return session.run(outputs), weights

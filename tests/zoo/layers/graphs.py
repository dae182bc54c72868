import contextlib

import tensorflow as tf


@contextlib.contextmanager
def graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        yield session

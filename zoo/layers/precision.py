"""Mixed precision. A layer computes in its input's type, and casts its float32 weights to it."""

import tensorflow as tf

from zoo.hparams import HParams


def compute_dtype(hparams: HParams, training: bool) -> tf.DType:
    """Evaluation and exports always use float32, which every server can run."""
    return tf.as_dtype(hparams.precision) if training else tf.float32

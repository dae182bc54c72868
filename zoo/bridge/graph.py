"""What training needs of a graph, and TensorFlow has no public way to do."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2


def run_after(op: tf.Operation, earlier: tf.Operation) -> None:
    """Makes an op that exists wait for a newer one."""
    op._add_control_input(earlier)


def global_step_reads() -> list[tf.Tensor]:
    """Those from which Estimator's own hooks take the step."""
    return tf.compat.v1.get_collection("global_step_read_op_cache")


def prepared_run(
    session: tf.compat.v1.Session, fetches: Sequence[tf.Tensor], feeds: Sequence[tf.Tensor]
) -> Callable[..., list[np.ndarray]]:
    """`Session.run` without its Python, which costs more than a small network does.

    It takes an array of the right type for each feed, and checks none of them.
    """
    names = {"feed": [one.name for one in feeds], "fetch": [one.name for one in fetches]}
    return session._make_callable_from_options(config_pb2.CallableOptions(**names))

"""What a train op needs of a graph, and TensorFlow has no public way to do."""

import tensorflow as tf


def run_after(op: tf.Operation, earlier: tf.Operation) -> None:
    """Makes an op that exists wait for a newer one."""
    op._add_control_input(earlier)


def global_step_reads() -> list[tf.Tensor]:
    """Those from which Estimator's own hooks take the step."""
    return tf.compat.v1.get_collection("global_step_read_op_cache")

"""A recurrent state that lasts from one batch to the next."""

import tensorflow as tf

from zoo.train_op import replicas, state


class CarriedState:
    """One row for each stream of the whole batch. A replica reads and writes its own streams.

    Every copy of the variable gets every row, so a checkpoint holds them all, and does not depend
    on the number of replicas. Evaluation has a variable of its own, and an export has none.
    """

    def __init__(self, streams: int, size: int, checkpointed: bool) -> None:
        def create(name: str, collection: str) -> tf.Variable:
            return state.create(
                state.PREFIX + name, lambda: tf.zeros([streams, size]), collections=[collection]
            )

        keys = tf.compat.v1.GraphKeys
        self._variable = create(
            "carried_state", keys.GLOBAL_VARIABLES if checkpointed else keys.LOCAL_VARIABLES
        )
        if replicas.is_on_server(self._variable):
            # Each asynchronous worker reads a place of its own in the text. The shared variable
            # stays, so that the checkpoint suits every strategy.
            with tf.device(tf.no_op().device):
                self._variable = create("own_state", keys.LOCAL_VARIABLES)

    def read(self, streams: tf.Tensor, continues: tf.Tensor) -> tf.Tensor:
        """[B, size], with zeros for a stream that starts anew."""
        return tf.where(
            continues[:, None], tf.stop_gradient(tf.gather(self._variable, streams)), 0.0
        )

    def write(self, streams: tf.Tensor, values: tf.Tensor) -> tf.Operation:
        # One bad batch must not spoil all that follow it.
        values = tf.stop_gradient(tf.where(tf.math.is_finite(values), values, 0.0))
        rows = tf.IndexedSlices(values, streams, tf.constant(self._variable.shape.as_list()))

        def scatter(copy: tf.Variable, rows: tf.IndexedSlices) -> tf.Operation:
            return tf.raw_ops.ResourceScatterUpdate(
                resource=copy.handle, indices=rows.indices, updates=rows.values
            )

        def for_all_replicas(
            strategy: tf.distribute.Strategy, rows: tf.IndexedSlices
        ) -> tf.Operation:
            joined = strategy.extended.reduce_to(tf.distribute.ReduceOp.SUM, rows, self._variable)
            return tf.group(
                strategy.extended.update(self._variable, scatter, (joined,), group=False)
            )

        return replicas.once(for_all_replicas, rows)

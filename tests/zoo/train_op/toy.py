"""A tiny regression with an embedding, a kernel, a bias and a batch-norm-like statistic."""

import numpy as np
import tensorflow as tf

from hooks import signals
from tests.zoo.train_op.reference import BIAS, KERNEL, TABLE
from zoo.train_op import build_train_op
from zoo.train_op.state import name_of

v1 = tf.compat.v1
ROWS = 9
STATISTIC = "embedding/moving_mean"
_rng = np.random.default_rng(0)
INITIAL = {
    name: np.float32(_rng.normal(size=shape))
    for name, shape in ((TABLE, (ROWS, 3)), (KERNEL, (3, 2)), (BIAS, (2,)))
}
SIGNALS = (
    "step",
    "closes_step",
    "learning_rate",
    "norm_before_clipping",
    "norm_after_clipping",
    "clipped",
    "skipped",
)


def batches(count, size=4, seed=0):
    """Ids repeat within a batch, the last row is never used, and the weights are unequal."""
    rng = np.random.default_rng(seed)
    return [
        {
            "ids": rng.integers(ROWS - 1, size=size),
            "targets": np.float32(rng.normal(size=(size, 2))),
            "weights": np.float32(rng.integers(1, 20, size=size)),
        }
        for _ in range(count)
    ]


def joined(parts):
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def poisoned(batch, value=np.nan):
    return batch | {"targets": np.full_like(batch["targets"], value)}


def network(ids, sparse=True, dtype=tf.float32):
    table, kernel, bias = (
        v1.get_variable(name, initializer=value.astype(dtype.as_numpy_dtype))
        for name, value in INITIAL.items()
    )
    hidden = tf.gather(table, ids) if sparse else tf.one_hot(ids, ROWS, dtype=dtype) @ table
    mean = v1.get_variable(
        STATISTIC,
        initializer=np.ones(3, dtype.as_numpy_dtype),
        trainable=False,
        aggregation=tf.VariableAggregation.MEAN,
    )
    moved = mean.assign_sub(0.1 * (mean - tf.reduce_mean(hidden, 0)))
    v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, moved)
    return hidden @ kernel + bias


def loss_and_weight(outputs, batch):
    targets, weights = (tf.cast(batch[key], outputs.dtype) for key in ("targets", "weights"))
    weight = tf.reduce_sum(weights)
    return tf.reduce_sum(weights[:, None] * (outputs - targets) ** 2) / 2 / weight, weight


class Toy:
    """`build(loss, weight)` may stand in for the one plain train op."""

    def __init__(self, hparams=None, sparse=True, dtype=tf.float32, build=None):
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.inputs = {
                "ids": v1.placeholder(tf.int64, [None]),
                "targets": v1.placeholder(tf.float32, [None, 2]),
                "weights": v1.placeholder(tf.float32, [None]),
            }
            outputs = network(self.inputs["ids"], sparse, dtype)
            loss, weight = loss_and_weight(outputs, self.inputs)
            self.op = build(loss, weight) if build else build_train_op(loss, hparams, weight=weight)
            self.updates, self.losses = signals.updates(), dict(signals.losses())
            self.variables = {name_of(variable): variable for variable in v1.global_variables()}
            self.session = v1.Session()
            self.session.run(v1.global_variables_initializer())

    def run(self, batch, **more):
        """Trains on the batch, and returns what hooks would see."""
        fetches = {name: getattr(self.updates[0], name) for name in SIGNALS} | self.losses | more
        feeds = {self.inputs[key]: value for key, value in batch.items()}
        return self.session.run([fetches, self.op], feeds)[0]

    def train(self, all_batches):
        for batch in all_batches:
            self.run(batch)
        return self.state()

    def load(self, name, value):
        with self.graph.as_default():
            self.session.run(self.variables[name].assign(value))

    def state(self):
        return self.session.run(self.variables)


def assert_close(actual, expected, tolerance=2e-5):
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)


def changed(before, after):
    return {name for name, value in before.items() if value.tobytes() != after[name].tobytes()}

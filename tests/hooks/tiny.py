"""A hand-made Estimator that knows nothing of the zoo, with a knob for each way to make it sick."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hooks
from zoo.bridge.estimator import Estimator, EstimatorSpec, ModeKeys, RunConfig

v1 = tf.compat.v1
BATCH = 32


def made_up(count, seed=0, features=8):
    x = np.random.default_rng(seed).normal(size=(count, features)).astype(np.float32)
    return x, (x[:, 0] + x[:, 1] > 0).astype(np.int32)


@dataclasses.dataclass
class Tiny:
    model_dir: object
    hidden: tuple = (16, 16)
    activation: Callable = tf.nn.relu
    optimizer: Callable = v1.train.AdamOptimizer
    learning_rate: float = 0.01
    loss: Callable = tf.nn.sparse_softmax_cross_entropy_with_logits
    data: tuple = dataclasses.field(default_factory=lambda: made_up(512))
    gains: dict = dataclasses.field(default_factory=dict)  # by layer: scales the initial kernel
    biases: dict = dataclasses.field(default_factory=dict)  # by layer: the initial bias
    meddle: Callable = lambda name, values: values  # changes a layer's output before activation
    pipeline: Callable = lambda dataset: dataset
    records: bool = False  # whether it tells the hooks anything
    clip: float = 1e30  # only if it records
    save_every: int = 10**6
    session_config: object = None

    def initial(self):
        rng, weights = np.random.default_rng(1), {}
        names = [f"dense{i + 1}" for i in range(len(self.hidden))] + ["logits"]
        sizes = [self.data[0].shape[1], *self.hidden, 2]
        for name, rows, columns in zip(names, sizes, sizes[1:], strict=False):
            kernel = rng.normal(size=(rows, columns)) * self.gains.get(name, 1) / rows**0.5
            bias = np.full(columns, self.biases.get(name, 0))
            weights[name] = kernel.astype(np.float32), bias.astype(np.float32)
        return weights

    def model_fn(self, features, labels, mode):
        values = features
        for name, (kernel, bias) in self.initial().items():
            with v1.variable_scope(name):
                values = values @ v1.get_variable("kernel", initializer=kernel)
                values = self.meddle(name, values + v1.get_variable("bias", initializer=bias))
                if name != "logits":
                    values = self.activation(values)
                    if self.records:
                        rectified = self.activation is tf.nn.relu
                        hooks.record_activation(name, values, rectified=rectified)
        loss = tf.reduce_mean(self.loss(labels, values))
        if mode == ModeKeys.EVAL:
            accuracy = v1.metrics.accuracy(labels, tf.argmax(values, 1))
            return EstimatorSpec(mode, loss=loss, eval_metric_ops={"accuracy": accuracy})
        optimizer, step = self.optimizer(self.learning_rate), v1.train.get_global_step()
        if not self.records:
            return EstimatorSpec(mode, loss=loss, train_op=optimizer.minimize(loss, step))
        gradients, variables = zip(*optimizer.compute_gradients(loss), strict=True)
        clipped, norm = tf.clip_by_global_norm(gradients, self.clip)
        hooks.record_loss("total", loss)
        hooks.record_update(
            hooks.Update(
                gradients=list(zip(gradients, variables, strict=True)),
                learning_rate=tf.constant(self.learning_rate),
                norm_before_clipping=norm,
                norm_after_clipping=tf.minimum(norm, self.clip),
                clipped=norm > self.clip,
            )
        )
        train_op = optimizer.apply_gradients(zip(clipped, variables, strict=True), step)
        return EstimatorSpec(mode, loss=loss, train_op=train_op)

    def __post_init__(self):
        self.estimator = estimator(
            self.model_fn, self.model_dir, self.save_every, self.session_config
        )

    def train(self, steps, using):
        def input_fn():
            batches = tf.data.Dataset.from_tensor_slices(self.data).repeat().batch(BATCH)
            return self.pipeline(batches)

        self.estimator.train(input_fn, hooks=using, max_steps=steps)
        return self

    def monitors(self, **settings):
        return hooks.Monitors(self.model_dir, batch_size=BATCH, **settings)

    def evaluate(self, data):
        return self.estimator.evaluate(lambda: tf.data.Dataset.from_tensors(data))


def estimator(model_fn, model_dir, save_every=10**6, session_config=None):
    config = RunConfig(
        save_summary_steps=None,
        log_step_count_steps=None,
        save_checkpoints_steps=save_every,
        checkpoint_save_graph_def=False,
        tf_random_seed=0,
        session_config=session_config,
    )
    return Estimator(model_fn, str(model_dir), config)


class AtStep(v1.train.SessionRunHook):
    """Calls `action(step)` after each run."""

    def __init__(self, action):
        self._action = action

    def after_run(self, run_context, run_values):
        session = run_context.session
        self._action(int(session.run(v1.train.get_global_step(session.graph))))


class Killed(Exception):
    pass


def kill_at(last):
    def action(step):
        if step == last:
            raise Killed

    return AtStep(action)


def board(folder):
    """TensorBoard's own reader, told to keep everything and to tidy nothing."""
    sizes = {"scalars": 0, "histograms": 0}
    return EventAccumulator(str(folder), sizes, purge_orphaned_data=False).Reload()

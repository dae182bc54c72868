"""A script as people wrote them for tf.estimator. It knows nothing of this project."""

import json
import os
import sys

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.compat.v1.estimator import ModeKeys

random = np.random.RandomState(0)
X = random.normal(size=(64, 3)).astype(np.float32)
Y = (X @ [1, -2, 0.5] > 0).astype(np.int64)
COLUMNS = [tf.feature_column.numeric_column("x", [3])]


def model_fn(features, labels, mode, params):
    x = tf.feature_column.input_layer(features, COLUMNS)
    start = np.random.RandomState(1).normal(size=(3, 2)).astype(np.float32)
    logits = x @ tf.get_variable("kernel", initializer=start)
    chances = tf.nn.softmax(logits)
    if mode == ModeKeys.PREDICT:
        outputs = {"serving_default": tf.estimator.export.ClassificationOutput(chances)}
        return tf.estimator.EstimatorSpec(mode, {"chances": chances}, export_outputs=outputs)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    train_op = tf.train.AdamOptimizer(params["rate"]).minimize(loss, tf.train.get_global_step())
    metrics = {"accuracy": tf.metrics.accuracy(labels, tf.argmax(logits, 1))}
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op, eval_metric_ops=metrics)


def train_input_fn():
    return tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).repeat().batch(16)


class Losses(tf.estimator.SessionRunHook):
    def __init__(self):
        self.seen = []

    def before_run(self, context):
        return tf.estimator.SessionRunArgs(tf.get_collection(tf.GraphKeys.LOSSES)[0])

    def after_run(self, context, values):
        self.seen.append(float(values.results))


# With more threads, the stopping hook reads the step now before it is raised and now after. It
# then takes two steps for one, skips a look, and stops a step later in some runs than in others.
one_thread = tf.ConfigProto(inter_op_parallelism_threads=1)
config = tf2.estimator.RunConfig(sys.argv[1], save_checkpoints_steps=10, session_config=one_thread)
estimator = tf2.estimator.Estimator(model_fn, config=config, params={"rate": 0.1})
estimator = tf.estimator.add_metrics(estimator, lambda labels: {"ones": tf.metrics.mean(labels)})
eval_input_fn = tf.estimator.inputs.numpy_input_fn({"x": X}, Y, shuffle=False)
receiver_fn = tf.estimator.export.build_parsing_serving_input_receiver_fn(
    tf.feature_column.make_parse_example_spec(COLUMNS)
)
losses = Losses()
stop = tf.estimator.experimental.stop_if_higher_hook(
    estimator, "accuracy", 0.85, run_every_secs=None, run_every_steps=1
)
metrics, (export,) = tf.estimator.train_and_evaluate(
    estimator,
    tf.estimator.TrainSpec(train_input_fn, max_steps=200, hooks=[losses, stop]),
    tf.estimator.EvalSpec(
        eval_input_fn, exporters=tf.estimator.FinalExporter("final", receiver_fn), throttle_secs=0
    ),
)
export = estimator.export_saved_model(os.path.join(sys.argv[1], "served"), receiver_fn)
example = tf.train.Example()
example.features.feature["x"].float_list.value.extend(X[0])
served = tf2.saved_model.load(os.fsdecode(export))
scores = served.signatures["serving_default"](tf.constant([example.SerializeToString()]))["scores"]
results = {
    "metrics": {name: float(value) for name, value in metrics.items()},
    "losses": losses.seen,
    "chances": [float(one["chances"][1]) for one in estimator.predict(eval_input_fn)],
    "served": float(scores[0, 1]),
}
print(json.dumps(results))

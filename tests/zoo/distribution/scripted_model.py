"""A user's own model, whose hook logs each batch and stages the death of a worker."""

import os
import signal
import time
from pathlib import Path

import tensorflow as tf

import zoo

STAGE = Path(os.environ["STAGE"])


class Script(tf.compat.v1.train.SessionRunHook):
    def __init__(self, ids, is_chief):
        self.ids, self.runs = ids, 0
        worker = "second" if (STAGE / "first").exists() else "first"
        self.name = "chief" if is_chief else worker

    def before_run(self, run_context):
        if self.name == "first" and self.runs == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        while self.name == "chief" and self.runs == 3 and not (STAGE / "go on").exists():
            time.sleep(0.05)
        return tf.compat.v1.train.SessionRunArgs(self.ids)

    def after_run(self, run_context, run_values):
        self.runs += 1
        with (STAGE / self.name).open("a") as log:
            print(*run_values.results, file=log)


def input_fn(path):
    return tf.data.Dataset.range(5000).map(lambda number: ({"id": number}, 3.0))


def model_fn(features, labels, mode, params, config):
    guess = tf.fill(
        tf.shape(features["id"]), tf.compat.v1.get_variable("guess", initializer=tf.zeros([]))
    )
    if mode == tf.estimator.ModeKeys.PREDICT:
        return zoo.make_spec(mode, params["hparams"], predictions={"guess": guess})
    return zoo.make_spec(
        mode,
        params["hparams"],
        loss=tf.reduce_mean(tf.square(guess - labels)),
        metrics={"flat": tf.compat.v1.metrics.mean(labels)},  # so that patience runs out
        training_hooks=[Script(features["id"], config.is_chief)],
    )


zoo.register("scripted", model_fn, input_fn, metrics={"flat": "max"})

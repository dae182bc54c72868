"""A model of the zoo in an Estimator of your own: python plain_estimator.py DATA FOLDER"""

import sys

import tensorflow as tf

import hooks
import input_fns
import zoo
from zoo.models.dnn_classifier import DnnClassifierHParams, model_fn

source, folder = sys.argv[1:]
zoo.enable_estimator()

data = input_fns.Data(source, "table", f"{folder}/schema")
params = {"hparams": DnnClassifierHParams(hidden=(64,)), "schema": data.schema}
estimator = tf.estimator.Estimator(model_fn, folder, params=params)

monitors = hooks.Monitors(folder, batch_size=32, total_steps=200)
estimator.train(data.training_input_fn(32), hooks=monitors.hooks, max_steps=200)
print(estimator.evaluate(data.evaluation_input_fn(256))["accuracy"])

estimator.export_saved_model(
    f"{folder}/export", lambda: tf.estimator.export.ServingInputReceiver(*data.serving_inputs())
)

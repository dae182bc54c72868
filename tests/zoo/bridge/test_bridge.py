import json
import os
import socket
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.commands import ROOT
from zoo.base.errors import ZooError
from zoo.bridge import estimator, install

pytestmark = pytest.mark.both_versions

# Worker i pulls w towards 1 + 2i, so w ends at 2 only if their gradients are combined.
TWO_WORKERS = """
import sys
from zoo.base import runtime
runtime.import_tensorflow()
import tensorflow as tf
from zoo.bridge import estimator

def model_fn(features, labels, mode):
    loss = tf.reduce_mean((tf.compat.v1.get_variable("w", []) - features) ** 2)
    step = tf.compat.v1.train.get_global_step()
    train_op = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss, step)
    return estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

def input_fn(input_context):
    return tf.data.Dataset.from_tensors(([1.0 + 2 * input_context.input_pipeline_id], [0])).repeat()

tf.compat.v1.disable_eager_execution()
strategy = tf.compat.v1.distribute.experimental.MultiWorkerMirroredStrategy()
model = estimator.Estimator(model_fn, sys.argv[1], estimator.RunConfig(train_distribute=strategy))
specs = estimator.TrainSpec(input_fn, 100), estimator.EvalSpec(input_fn)
estimator.train_and_evaluate(model, *specs)
"""
ONE_CLIENT = """
import os, sys
import tensorflow as tf
from tensorflow.python.distribute.distribute_config import DistributeConfig
from zoo.bridge import estimator

def model_fn(features, mode):
    loss = (tf.compat.v1.get_variable("w", []) - features) ** 2
    step = tf.compat.v1.train.get_global_step()
    train_op = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss, step)
    return estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

tf.compat.v1.disable_eager_execution()
cluster = {"worker": sys.argv[2:]}
servers = [tf.distribute.Server(cluster, "worker", index) for index in range(2)]
bundle = DistributeConfig(tf.compat.v1.distribute.MirroredStrategy(), None, cluster)
config = estimator.RunConfig(sys.argv[1], experimental_distribute=bundle)
threes = lambda: tf.data.Dataset.from_tensors(3.0).repeat()
estimator.Estimator(model_fn, config=config).train(threes, steps=100)
os._exit(0)
"""


def test_the_estimator_is_the_real_one():
    assert estimator.Estimator.__module__ == "tensorflow_estimator.python.estimator.estimator"


def test_an_untested_tensorflow_is_refused_with_the_tested_ones(monkeypatch):
    monkeypatch.setattr(tf, "__version__", "2.19.0")
    with pytest.raises(ZooError, match=r"2\.19\.0.*2\.22 and 2\.15"):
        install.install()


def test_a_config_with_a_strategy_knows_its_cluster():
    cluster = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}
    tf_config = {"cluster": cluster, "task": {"type": "worker", "index": 1}}
    config = estimator.run_config(tf_config, train_distribute=tf.distribute.get_strategy())
    assert config.cluster_spec.as_dict() == cluster


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.slow
def test_two_workers_on_loopback_train_one_model_through_the_coordinator(tmp_path):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", TWO_WORKERS, tmp_path],
            cwd=ROOT,
            env={
                **os.environ,
                "no_proxy": "127.0.0.1",
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": i}}
                ),
            },
        )
        for i in range(2)
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert tf.train.load_variable(str(tmp_path), "w") == pytest.approx(2, abs=1e-3)


@pytest.mark.slow
def test_one_client_trains_on_a_remote_cluster(tmp_path):
    command = [sys.executable, "-c", ONE_CLIENT, tmp_path]
    command += [f"127.0.0.1:{free_port()}" for _ in range(2)]
    env = {**os.environ, "no_proxy": "127.0.0.1"}
    subprocess.run(command, cwd=ROOT, env=env, check=True, timeout=180)
    assert tf.train.load_variable(str(tmp_path), "w") == pytest.approx(3, abs=1e-3)

"""There is no TPU here. Each test proves one part, and none asks a resolver for anything."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from tests.commands import checkpoint, read_json, refusal, zoo
from zoo import models
from zoo.run import preparation
from zoo.run.request import TrainRequest
from zoo.run.run import Run

pytestmark = pytest.mark.both_versions

IS_NATIVE = tf.__version__.startswith("2.15.")
needs_tpu_estimator = pytest.mark.skipif(not IS_NATIVE, reason="needs TensorFlow 2.15")
v1 = tf.compat.v1

MODELS = {
    "mnist_cnn": "batch_size=16,dropout=0",
    "bert": "batch_size=16,max_length=16,layers=1,dropout=0,attention_dropout=0",
    "bert_mlm": "batch_size=16,max_length=16,layers=1",
}


@pytest.mark.skipif(IS_NATIVE, reason="TensorFlow 2.15 has TPUEstimator")
def test_a_later_tensorflow_refuses_with_the_reason():
    line = refusal("train", model="mnist_cnn", strategy="tpu", tpu="cpu")
    assert "needs TensorFlow 2.15" in line


@pytest.fixture(scope="module", params=MODELS)
def trained(request, tmp_path_factory):
    """Two steps in TPUEstimator's CPU mode."""
    flags = {
        "model": request.param,
        "data": models.get(request.param).offline_data,
        "hparams_set": "tiny",
        "hparams": MODELS[request.param],
        "model_dir": tmp_path_factory.mktemp("tpu") / "run",
        "strategy": "tpu",
        "tpu": "cpu",
    }
    zoo("train", **flags, train_steps=2, save_every=1)
    run = Run(str(flags["model_dir"]))
    wanted = TrainRequest(model=request.param, hparams=run.hparams, data=flags["data"])
    return preparation.join(wanted, run.folder.root)


@needs_tpu_estimator
def test_cpu_mode_trains_summarises_by_host_call_evaluates_and_exports(trained):
    folder = trained.run.folder
    assert read_json(folder.root, "metrics.json")["best"]["step"] == 2
    assert folder.has("export/1/saved_model.pb")
    assert folder.has("report.html")
    written = {
        (value.tag, event.step)
        for path in tf.io.gfile.glob(folder.path("events.*"))
        for event in v1.train.summary_iterator(path)
        for value in event.summary.value
    }
    assert {("loss/total", 1), ("learning_rate", 1)} <= written


@needs_tpu_estimator
def test_xla_compiles_the_whole_step_and_gives_the_same_update(trained):
    from zoo.distribution import tpu

    run, params = trained.run, {"batch_size": trained.run.hparams.batch_size}
    with tf.Graph().as_default(), tpu.version_1_control_flow():
        v1.train.create_global_step()
        iterator = v1.data.make_initializable_iterator(tpu.input_fn(trained, 1)(params))

        def step(features, labels):
            spec = tpu.model_fn(run, 1)(features, labels, "train", params)
            with tf.control_dependencies([spec.train_op]):
                return tf.identity(spec.loss)

        (loss,) = tf.xla.experimental.compile(step, list(iterator.get_next()))
        with v1.Session() as session:
            v1.train.Saver().restore(session, run.checkpoints.prefix(1))
            session.run(v1.tables_initializer())
            session.run(iterator.initializer)
            assert np.isfinite(session.run(loss))
            compiled = session.run({v.op.name: v for v in v1.global_variables()})
    before, expected = checkpoint(run.folder.root, 1), checkpoint(run.folder.root, 2)
    assert compiled["global_step"] == compiled["train_op/updates"] == 2
    moments = [name for name in expected if name.startswith("train_op/m/") and expected[name].any()]
    assert moments
    for name in moments:
        if run.hparams.dropout:  # XLA draws other random bits
            assert not np.array_equal(compiled[name], before[name]), name
        else:
            np.testing.assert_allclose(compiled[name], expected[name], atol=1e-5, err_msg=name)


class Built(Exception):
    pass


@needs_tpu_estimator
def test_the_graph_for_eight_cores_sums_each_gradient_and_reads_the_step_in_its_loop(
    trained, monkeypatch
):
    from tensorflow.python.tpu import tpu_system_metadata

    from zoo.distribution import tpu

    cores = tf.tpu.experimental.TPUSystemMetadata(8, 1, 8, None, [])
    monkeypatch.setattr(tpu_system_metadata, "_query_tpu_system_metadata", lambda *_, **__: cores)
    monkeypatch.setenv("TF_TPU_GRACEFUL_SHUTDOWN_MODE", "")

    class StopsBeforeTheSession(tpu._TpuLoop):
        def begin(self):
            super().begin()
            assert self._iterations is not None
            raise Built(v1.get_default_graph(), len(v1.trainable_variables()))

    longer = dataclasses.replace(trained, plan=dataclasses.replace(trained.plan, train_steps=9))
    with pytest.raises(Built) as built:
        tpu.TpuTrainer("local", None).take_steps(longer, StopsBeforeTheSession(longer, 0, 0), [])
    graph, variables = built.value.args
    on_tpu = [op for op in graph.get_operations() if "_tpu_replicate" in op.node_def.attr]
    types = [op.type for op in on_tpu]
    assert types.count("CrossReplicaSum") == variables + 2  # and the loss, and its weight
    assert types.count("OutfeedEnqueueTuple") == 1
    assert not [op.name for op in on_tpu if any(t.dtype == tf.string for t in op.outputs)]
    # Estimator has a read of its own outside the loop. Nothing from there may enter it.
    entering = {tensor.op for op in on_tpu for tensor in op.inputs} - set(on_tpu)
    assert not [op.name for op in entering if op.type in ("ReadVariableOp", "Cast", "Identity")]

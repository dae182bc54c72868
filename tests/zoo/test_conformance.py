"""What every model must do. A new model is tested here on its offline sample, with no new code."""

import base64
import dataclasses
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from input_fns import batches, prepare
from input_fns.modalities import modality_of
from input_fns.opening import open_labelled
from input_fns.source import ReaderOptions
from tests import commands
from tests.commands import assert_identical, checkpoint, evaluate, zoo
from tests.zoo.conftest import STEPS
from zoo.bridge.estimator import Estimator
from zoo.train_op.averaging import average_name
from zoo.train_op.state import is_state

OLD_PYTHON = os.environ.get("ZOO_TF215_PYTHON")
needs_old_python = pytest.mark.skipif(
    not OLD_PYTHON, reason="set ZOO_TF215_PYTHON to a Python that has TensorFlow 2.15"
)


def opened_test_data(case):
    return open_labelled(case.test_data, ReaderOptions(), case.run.model.wants, "test")


def test_it_learns(case):
    assert evaluate(case.folder, case.test_data)["accuracy"] > 0.85


def test_a_run_that_is_stopped_moved_and_resumed_equals_an_unbroken_one(case, tmp_path):
    zoo("train", **case.flags, train_steps=47, model_dir=tmp_path / "here")
    shutil.move(tmp_path / "here", tmp_path / "there")
    resumed = zoo("train", **case.flags, train_steps=STEPS, model_dir=tmp_path / "there")
    assert "from step 47" in resumed.err
    assert f"Extending the run from 47 to {STEPS} steps" in resumed.err
    assert_identical(checkpoint(tmp_path / "there", STEPS), checkpoint(case.folder, STEPS))


def test_the_model_fn_works_in_a_plain_estimator_whatever_the_batch_size(case, tmp_path):
    run = case.run
    shards = prepare.cache_evaluation(opened_test_data(case), run.schema).shards
    # The case's own hparams without what zoo.train fills in, and in the other precision.
    hparams = dataclasses.replace(
        run.hparams, total_steps=None, steps_per_epoch=None, precision="bfloat16"
    )
    estimator = Estimator(
        run.model.model_fn, str(tmp_path), params={"hparams": hparams, "schema": run.schema}
    )
    estimator.train(batches.training_input_fn(shards, run.schema, batch_size=32), steps=40)
    alone, together = (
        estimator.evaluate(batches.evaluation_input_fn(shards, run.schema, batch_size=size))
        for size in (1, 50)
    )
    assert alone["loss"] < np.log(len(run.schema["labels"])) - 0.01
    assert alone["loss"] == pytest.approx(together["loss"], rel=1e-4)
    np.testing.assert_array_equal(alone["confusion_matrix"], together["confusion_matrix"])
    kinds = {value.dtype.name for value in checkpoint(tmp_path, 40).values()}
    assert "bfloat16" not in kinds


def requests_for(case):
    """The first rows of the test data, as raw inputs and as tf.Examples."""
    modality = modality_of(case.run.schema)
    rows = next(opened_test_data(case).source.read(modality.layout, labelled=False))
    raw = {name: values.tolist() for name, values in modality.request(rows).items()}
    examples = [tf.train.Example() for _ in range(len(rows))]
    for one in modality.inputs():
        if one.dtype == tf.string:
            raw[one.name] = [tf.compat.as_bytes(value) for value in raw[one.name]]
        for index, (example, value) in enumerate(zip(examples, raw[one.name], strict=True)):
            feature = example.features.feature
            if one.dtype == tf.string:
                feature[one.name].bytes_list.value.append(value)
            elif one.name == "sequence":
                feature[one.name].float_list.value.extend(np.ravel(value[: raw["length"][index]]))
            elif one.dtype == tf.float32 and not np.isnan(value):
                feature[one.name].float_list.value.append(value)
    serialized = [example.SerializeToString() for example in examples]
    return [
        {"signature": "serving_default", "inputs": raw},
        {"signature": "classification", "inputs": {"inputs": serialized}},
    ]


@pytest.mark.parametrize(
    "python",
    [
        pytest.param(sys.executable, id="this"),
        pytest.param(OLD_PYTHON, marks=needs_old_python, id="2.15"),
    ],
)
def test_the_export_alone_in_plain_tensorflow_agrees_with_predict_and_evaluate(
    case, python, tmp_path
):
    predictions = zoo("predict", model_dir=case.folder, data=case.test_data).json_lines()
    shutil.copytree(case.folder / "export" / "1", tmp_path / "alone")
    lines = [
        json.dumps(r, default=lambda b: base64.b64encode(b).decode()) for r in requests_for(case)
    ]
    hidden = case.folder.rename(case.folder.with_name("hidden"))
    try:
        served = subprocess.run(
            [python, "-I", commands.ROOT / "tests" / "plain_tensorflow.py", tmp_path / "alone"],
            input="\n".join(lines),
            capture_output=True,
            text=True,
        )
    finally:
        hidden.rename(case.folder)
    assert served.returncode == 0, served.stderr
    raw, classified = map(json.loads, served.stdout.splitlines())

    first = predictions[: len(raw["label"])]
    expected = [list(prediction["probabilities"].values()) for prediction in first]
    assert raw["label"] == [prediction["label"] for prediction in first]
    assert raw["classes"][0] == classified["classes"][0] == list(first[0]["probabilities"])
    np.testing.assert_allclose(raw["probabilities"], expected, atol=1e-5)
    np.testing.assert_allclose(classified["scores"], expected, atol=1e-5)

    # Evaluation reads the cache and a checkpoint, and prediction raw inputs and the export.
    source = opened_test_data(case).source
    layout = modality_of(case.run.schema).layout
    labels = [label for rows in source.read(layout, labelled=True) for label in rows.labels]
    chances = [p["probabilities"][label] for p, label in zip(predictions, labels, strict=True)]
    loss = evaluate(case.folder, case.test_data)["loss"]
    assert loss == pytest.approx(-np.mean(np.log(chances)), rel=1e-4)


def test_the_export_holds_averaged_weights_and_no_optimizer_state_or_python(case):
    export = case.folder / "export" / "1"
    trained = checkpoint(case.folder, STEPS)
    exported = tf.train.load_checkpoint(str(export / "variables" / "variables"))
    names = set(exported.get_variable_to_shape_map())
    assert names == {name for name in trained if not is_state(name)}
    kernel = exported.get_tensor("logits/kernel")
    np.testing.assert_array_equal(kernel, trained[average_name("logits/kernel")])
    assert not np.array_equal(kernel, trained["logits/kernel"])

    saved = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert not [node.op for node in nodes if "PyFunc" in node.op]


@needs_old_python
def test_tensorflow_2_15_gives_the_same_results_from_the_same_weights_and_batches(case, tmp_path):
    """On 2.15 the bridge does nothing, so Estimator there is the oracle for Estimator here."""
    old, new = (shutil.copytree(case.folder, tmp_path / name) for name in ("old", "new"))
    flags = {**case.flags, "train_steps": STEPS + 5}
    result = commands.finish(commands.start("train", python=OLD_PYTHON, **flags, model_dir=old))
    assert result.status == 0, result.err
    zoo("train", **flags, model_dir=new)

    before, there, here = checkpoint(old, STEPS), *(checkpoint(f, STEPS + 5) for f in (old, new))
    assert there.keys() == here.keys()
    assert np.abs(here["logits/kernel"] - before["logits/kernel"]).max() > 1e-3
    for name in here:
        np.testing.assert_allclose(here[name], there[name], atol=2e-5, err_msg=name)
    scores = [commands.read_json(f, "metrics.json")["evaluations"][-1] for f in (old, new)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)

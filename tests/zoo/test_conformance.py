"""What every model must do. A new model is tested here on its offline sample, with no new code."""

import base64
import contextlib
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
from input_fns.sources import open_labelled
from input_fns.sources.source import ReaderOptions, Rows
from tests import commands
from tests.commands import approximately, assert_identical, checkpoint, evaluate, zoo
from tests.zoo.conftest import SAVED_AT, STEPS
from zoo.bridge.estimator import Estimator
from zoo.train_op.averaging import average_name
from zoo.train_op.state import is_state

OLD_PYTHON = os.environ.get("ZOO_TF215_PYTHON")
needs_old_python = pytest.mark.skipif(
    not OLD_PYTHON, reason="set ZOO_TF215_PYTHON to a Python that has TensorFlow 2.15"
)


def opened(case, data):
    return open_labelled(data, ReaderOptions(), case.run.model.columns(ReaderOptions()), "test")


def outcomes(case):
    """How many answers the model chooses among."""
    weights = checkpoint(case.folder, STEPS)
    (bias,) = (weights[name] for name in ("logits/bias", "masked/bias") if name in weights)
    return len(bias)


def last_kernel(weights):
    return max(name for name in weights if name.endswith("/kernel") and not is_state(name))


def test_it_learns(case):
    metric = "accuracy" if case.classifies else case.run.config["best_metric"]
    score = evaluate(case.folder, case.test_data)[metric]
    if metric == "perplexity":
        assert score < outcomes(case) / 8
    elif metric == "exact_match":  # of words that it has never seen
        assert score > 0.3
    elif metric == "rmse":
        assert score < case.run.schema.target.fitted.deviation * 0.75
    else:
        assert score > 0.85


@contextlib.contextmanager
def out_of_reach(folder):
    hidden = folder.rename(folder.with_name("hidden"))
    try:
        yield
    finally:
        hidden.rename(folder)


def test_a_run_that_is_stopped_moved_and_resumed_equals_an_unbroken_one(case, tmp_path):
    moved = commands.copy_as_if_killed(case.folder, tmp_path / "moved", STEPS)
    with out_of_reach(case.folder):
        resumed = commands.train_without_export(**case.flags, train_steps=STEPS, model_dir=moved)
    assert f"from step {SAVED_AT}" in resumed.err
    assert_identical(checkpoint(moved, STEPS), checkpoint(case.folder, STEPS))


def test_the_model_fn_works_in_a_plain_estimator_whatever_the_batch_size(case, tmp_path):
    run = case.run
    shards = prepare.cache_evaluation(opened(case, case.test_data), run.schema).shards
    # The case's own hparams without what zoo.train fills in, and in the other precision.
    hparams = dataclasses.replace(
        run.hparams, total_steps=None, steps_per_epoch=None, precision="bfloat16"
    )
    estimator = Estimator(
        run.model.model_fn, str(tmp_path), params={**run.params(), "hparams": hparams}
    )
    estimator.train(batches.training_input_fn(shards, run.schema, batch_size=16), steps=40)
    alone, together = (
        estimator.evaluate(batches.evaluation_input_fn(shards, run.schema, batch_size=size))
        for size in (1, 50)
    )
    if run.schema.target.name == "codes":  # a game's loss need not fall, but Q grows sure
        assert alone["entropy"] / shards.examples < np.log(hparams.categories) - 0.01
    else:
        assert alone["loss"] < np.log(outcomes(case)) - 0.01
    if "texts" in alone:
        assert sorted(alone.pop("texts").tolist()) == sorted(together["texts"].tolist())
    for name in alone.keys() - {"hidden_per_batch"}:
        np.testing.assert_allclose(alone[name], together[name], 1e-4, 1e-5, err_msg=name)
    kinds = {value.dtype.name for value in checkpoint(tmp_path, 40).values()}
    assert "bfloat16" not in kinds


def first_rows(case):
    layout = case.run.schema.layout
    rows = next(opened(case, case.new_data).source.read(layout, labelled=False))
    return Rows({name: values[:40] for name, values in rows.inputs.items()})


def request_for(case):
    rows = first_rows(case)
    return case.run.schema.joined(lambda feature: feature.request(rows))


def checkpoints_answers(case):
    """For the first rows, from the checkpoint through the model_fn. No export has a part in it."""
    run, request = case.run, request_for(case)

    def input_fn():
        inputs = {
            one.name: tf.compat.v1.placeholder_with_default(request[one.name], [None, *one.shape])
            for one in run.schema.inputs()
        }
        return run.schema.joined(lambda one: one.encode(one.receive(inputs), one.tables()))

    params = run.params(calibration=run.calibration(run.checkpoint().step))
    estimator = Estimator(run.model.model_fn, str(case.folder), params=params)
    batches = estimator.predict(input_fn, None, None, run.checkpoint().prefix, False)
    with contextlib.closing(batches):
        outputs = next(batches)
    outputs.pop("grids", None)  # which are for the report
    return run.head.predictions(outputs, first_rows(case))


def assert_predict_says_what_the_checkpoint_does(case):
    printed = zoo("predict", model_dir=case.folder, data=case.new_data).json_lines()
    expected = checkpoints_answers(case)
    assert len(printed) >= len(expected) > 1
    for said, wanted in zip(printed, expected, strict=False):
        said.pop("id", None)
        assert said == approximately(wanted)
    return expected


def raw_inputs(case):
    def plain(values):
        if isinstance(values, list):
            return [plain(value) for value in values]
        return values.encode() if isinstance(values, str) else values

    request = request_for(case)
    return {name: plain(values.tolist()) for name, values in request.items()}


def as_examples(case, raw):
    examples = [tf.train.Example() for _ in next(iter(raw.values()))]
    for one in case.run.schema.inputs():
        for index, (example, value) in enumerate(zip(examples, raw[one.name], strict=True)):
            feature = example.features.feature
            if one.dtype == tf.string:
                feature[one.name].bytes_list.value.append(value)
            elif one.name == "sequence":
                feature[one.name].float_list.value.extend(np.ravel(value[: raw["length"][index]]))
            elif one.dtype == tf.float32 and not np.isnan(value):
                feature[one.name].float_list.value.append(value)
    return examples


def assert_means(case, outputs, predictions):
    """What `serving_default` returned for the first rows says what these predictions say."""
    rows = first_rows(case)
    assert len(predictions) >= len(rows) > 1
    for index, prediction in enumerate(predictions[: len(rows)]):
        said = {name: values[index] for name, values in outputs.items()}
        if case.classifies:
            said["probabilities"] = dict(
                zip(said.pop("classes"), said["probabilities"], strict=True)
            )
        elif "codes" in said:
            said["probabilities"] = {str(n): p for n, p in enumerate(said["probabilities"])}
        elif "tags" in said:
            said = {name: values[: len(prediction["tokens"])] for name, values in said.items()}
        elif "pieces" in said:
            masks = list(zip(said["pieces"], said["probabilities"], strict=True))[: said["length"]]
            assert prediction["masks"] == [
                pytest.approx(dict(zip(*m, strict=True)), abs=1e-5) for m in masks
            ]
            continue
        for name, value in said.items():
            is_text = name in ("label", "tags", "relations", "text")
            expected = value if is_text else pytest.approx(value, rel=1e-4, abs=1e-5)
            assert prediction[name] == expected, name


@pytest.fixture(scope="session")
def plain_tensorflow():
    """TensorFlow 2.15 where there is one: the serving suite loads the exports in this one."""
    command = [OLD_PYTHON or sys.executable, "-I", commands.ROOT / "tests" / "plain_tensorflow.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as process:

        def call(export, requests):
            line = json.dumps(
                [str(export), requests], default=lambda b: base64.b64encode(b).decode()
            )
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert isinstance(answer, list), answer
            return answer

        yield call


def test_predict_and_the_export_in_plain_tensorflow_agree_with_the_checkpoint(
    case, plain_tensorflow, tmp_path
):
    predictions = assert_predict_says_what_the_checkpoint_does(case)
    shutil.copytree(case.folder / "export" / "1", tmp_path / "alone")
    raw = raw_inputs(case)
    requests = [{"signature": "serving_default", "inputs": raw}]
    if case.classifies:
        serialized = [example.SerializeToString() for example in as_examples(case, raw)]
        requests.append({"signature": "classification", "inputs": {"inputs": serialized}})
    with out_of_reach(case.folder):
        outputs, *classified = plain_tensorflow(tmp_path / "alone", requests)
    assert_means(case, outputs, predictions)
    for one in classified:
        assert one["classes"] == outputs["classes"]
        np.testing.assert_allclose(one["scores"], outputs["probabilities"], atol=1e-5)


def test_a_classifiers_loss_is_that_of_its_predictions(case):
    if not case.classifies:
        pytest.skip("its own tests compare its evaluation with its predictions")
    predictions = zoo("predict", model_dir=case.folder, data=case.test_data).json_lines()
    # Evaluation reads the cache and a checkpoint, and prediction raw inputs and the export.
    source = opened(case, case.test_data).source
    layout = case.run.schema.layout
    labels = [label for rows in source.read(layout, labelled=True) for label in rows.labels]
    probabilities = [
        p["probabilities"][label] for p, label in zip(predictions, labels, strict=True)
    ]
    loss = evaluate(case.folder, case.test_data)["loss"]
    assert loss == pytest.approx(-np.mean(np.log(probabilities)), rel=1e-4)


def test_the_export_holds_averaged_weights_and_no_optimizer_state_or_python(case):
    export = case.folder / "export" / "1"
    trained = checkpoint(case.folder, STEPS)
    exported = tf.train.load_checkpoint(str(export / "variables" / "variables"))
    names = set(exported.get_variable_to_shape_map())
    assert names == {name for name in trained if not is_state(name)}
    name = last_kernel(trained)
    kernel = exported.get_tensor(name)
    np.testing.assert_array_equal(kernel, trained[average_name(name)])
    assert not np.array_equal(kernel, trained[name])

    saved = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert not [node.op for node in nodes if "PyFunc" in node.op]


@needs_old_python
def test_tensorflow_2_15_gives_the_same_results_from_the_same_weights_and_batches(case, tmp_path):
    """On 2.15 the bridge does nothing, so Estimator there is the oracle for Estimator here."""
    if "data" in case.flags:
        pytest.skip("the same model is compared on its sample")
    old, new = (shutil.copytree(case.folder, tmp_path / name) for name in ("old", "new"))
    flags = {**case.flags, "train_steps": STEPS + 5}
    result = commands.finish(commands.start("train", python=OLD_PYTHON, **flags, model_dir=old))
    assert result.status == 0, result.err
    commands.train_without_export(**flags, model_dir=new)

    before, there, here = checkpoint(old, STEPS), *(checkpoint(f, STEPS + 5) for f in (old, new))
    assert there.keys() == here.keys()
    assert np.abs(here[last_kernel(here)] - before[last_kernel(here)]).max() > 3e-4
    for name in here:
        np.testing.assert_allclose(here[name], there[name], atol=2e-5, err_msg=name)
    scores = [commands.read_json(f, "metrics.json")["evaluations"][-1] for f in (old, new)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-4, abs=1e-4)

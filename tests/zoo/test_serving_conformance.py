"""Every way to call every model's export gives one answer."""

import base64
import json
import os
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import zoo as library
from tests import portable
from tests.commands import approximately, refusal, zoo
from tests.http_server import serving
from tests.zoo.test_conformance import (
    as_examples,
    assert_means,
    first_rows,
    raw_inputs,
    request_for,
)
from zoo.serving.servable import Servable
from zoo.storage import versions


@pytest.fixture(scope="session")
def export(case):
    return case.folder / "export" / "1"


@pytest.fixture(scope="session")
def post(export):
    def post(verb, body):
        response = client.post(json.dumps(body, default=as_b64), f":{verb}")
        assert response.status == 200, response.json
        return response.json

    with serving(export) as client:
        yield post


def as_b64(data):
    return {"b64": base64.b64encode(data).decode()}


def test_the_server_the_command_and_the_predictor_agree(case, export, post):
    raw = raw_inputs(case)
    inputs = first_rows(case).inputs
    rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
    printed = zoo("predict", model_dir=export, data=case.new_data).json_lines()
    by_column = post("predict", {"inputs": raw})["outputs"]
    instances = [dict(zip(raw, row, strict=True)) for row in zip(*raw.values(), strict=True)]
    by_row = post("predict", {"instances": instances})["predictions"]

    assert_means(case, by_column, printed)
    assert_means(case, by_column, library.load(case.folder).predict(rows))
    assert_means(case, {name: [one[name] for one in by_row] for name in by_column}, printed)
    if case.classifies:
        examples = [
            {name: list(getattr(f, f.WhichOneof("kind")).value) for name, f in features.items()}
            for features in (one.features.feature for one in as_examples(case, raw))
        ]
        results = post("classify", {"signature_name": "classification", "examples": examples})
        for pairs, prediction in zip(results["results"], printed, strict=False):
            assert dict(pairs) == pytest.approx(prediction["probabilities"], abs=1e-5)


def test_cells_as_text_give_the_same_answers(case, post):
    """The cells are written from what the readers made of the file."""
    schema, columns = case.run.schema, dict(first_rows(case).inputs)
    for name, split in schema.layout.split_columns.items():
        dates = zip(*(columns[part] for part in split.inputs[:3]), strict=True)
        columns[name] = [f"{day:.0f}.{month:.0f}.{year:.0f}" for year, month, day in dates]

    def cell(value):
        if isinstance(value, list):
            return " ".join(value)
        return str(value.tolist() if isinstance(value, np.ndarray) else value)

    cells = {
        one.name: list(map(cell, columns[one.column])) if one.column else raw_inputs(case)[one.name]
        for one in schema.raw_inputs()
    }
    expected = post("predict", {"inputs": raw_inputs(case)})
    assert post("predict", {"signature_name": "raw", "inputs": cells}) == approximately(expected)


def test_the_example_request_is_strict_json_and_is_answered(case, export, post):
    request = json.loads(
        (export / versions.EXAMPLE_REQUEST).read_text(), parse_constant=pytest.fail
    )
    (prediction,) = post("predict", request)["predictions"]
    assert prediction
    if case.classifies:
        assert prediction["classes"] == case.run.schema.target.labels
        assert sum(prediction["probabilities"]) == pytest.approx(1, abs=1e-5)


def warm_up_requests(export, servable):
    """The inputs for each signature, as TF Serving's own classes read them."""
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    records = tf.data.TFRecordDataset(str(export / versions.WARMUP)).as_numpy_iterator()
    for log in map(logs.PredictionLog.FromString, records):
        request = getattr(log, log.WhichOneof("log_type")).request
        signature = request.model_spec.signature_name
        if not log.HasField("predict_log"):
            examples = [x.SerializeToString() for x in request.input.example_list.examples]
            yield signature, {"inputs": np.array(examples, object)}
        else:
            specs = servable.inputs(signature)
            assert all(tensor.dtype == specs[n].dtype for n, tensor in request.inputs.items())
            yield signature, {name: tf.make_ndarray(one) for name, one in request.inputs.items()}


def test_every_signature_has_a_warm_up_request_that_is_answered(case, export):
    """TF Serving refuses to load a version if one of them fails."""
    servable = Servable(str(export))
    answers = {name: servable.call(name, one) for name, one in warm_up_requests(export, servable)}
    assert answers.keys() == {name for name in servable.signatures if name[:2] != "__"}
    assert {len(values) for values in answers["serving_default"].values()} == {1}
    if case.classifies:
        probabilities = answers["serving_default"]["probabilities"]
        np.testing.assert_allclose(answers["classification"]["scores"], probabilities, atol=1e-6)


@pytest.mark.skipif(not os.environ.get("ZOO_CPP_RUNTIME"), reason="see tests/cpp_runtime/check.sh")
def test_the_cpp_runtime_of_tf_serving_gives_the_same_answers(case, export, tmp_path):
    servable = Servable(str(export))
    requests = [("serving_default", request_for(case)), *warm_up_requests(export, servable)]
    command = [os.environ["ZOO_CPP_RUNTIME"], export]
    for number, (signature, inputs) in enumerate(requests):
        (folder := tmp_path / str(number)).mkdir()
        for name, values in inputs.items():
            (folder / f"{name}.in").write_bytes(tf.io.serialize_tensor(values).numpy())
        command += [signature, folder]
    subprocess.run(command, check=True)
    for number, (signature, inputs) in enumerate(requests):
        for name, expected in servable.call(signature, inputs).items():
            stored = (tmp_path / str(number) / f"{name}.out").read_bytes()
            found = tf.io.parse_tensor(stored, tf.as_dtype(expected.dtype)).numpy()
            assert found.tolist() == approximately(expected.tolist()), (signature, name)


@pytest.mark.parametrize("format", portable.FORMATS)
def test_another_runtime_and_its_client_give_the_same_answers(case, format, tmp_path):
    if cause := case.run.model.not_portable:
        assert cause in refusal("export", model_dir=case.folder, format=format)
        return
    inputs = first_rows(case).inputs
    rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
    folder = portable.export(case.folder, format, export_dir=tmp_path)
    assert portable.answers(folder, rows) == approximately(library.load(case.folder).predict(rows))

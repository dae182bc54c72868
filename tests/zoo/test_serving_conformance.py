"""Every way to call every model's export gives one answer."""

import base64
import json

import numpy as np
import pytest
import tensorflow as tf

import zoo as library
from input_fns.modalities import modality_of
from tests.commands import zoo
from tests.zoo.test_conformance import opened_test_data, requests_for
from zoo.serving import server, versions
from zoo.serving.servable import Servable


@pytest.fixture(scope="session")
def export(case):
    return case.folder / "export" / "1"


@pytest.fixture(scope="session")
def post(export):
    client = server.application(Servable(str(export)), "model", 1 << 24).test_client()

    def post(verb, body):
        response = client.post(f"/v1/models/model:{verb}", data=json.dumps(body, default=as_b64))
        assert response.status_code == 200, response.json
        return response.json

    return post


def as_b64(data):
    return {"b64": base64.b64encode(data).decode()}


def test_plain_tensorflow_the_server_the_command_and_the_predictor_agree(case, export, post):
    raw, serialized = (request["inputs"] for request in requests_for(case))
    plain = tf.saved_model.load(str(export))
    signature = plain.signatures["serving_default"]
    specs = signature.structured_input_signature[1]
    outputs = signature(**{name: tf.constant(raw[name], specs[name].dtype) for name in specs})
    labels = [label.decode() for label in outputs["label"].numpy()]
    classes = [name.decode() for name in outputs["classes"][0].numpy()]

    def agree(found_labels, chances):
        assert found_labels == labels
        np.testing.assert_allclose(chances, outputs["probabilities"], atol=1e-5)

    by_column = post("predict", {"inputs": raw})["outputs"]
    agree(by_column["label"], by_column["probabilities"])
    instances = [dict(zip(raw, row, strict=True)) for row in zip(*raw.values(), strict=True)]
    by_row = post("predict", {"instances": instances})["predictions"]
    agree([one["label"] for one in by_row], [one["probabilities"] for one in by_row])

    examples = [
        {name: list(getattr(one, one.WhichOneof("kind")).value) for name, one in features.items()}
        for features in (
            tf.train.Example.FromString(x).features.feature for x in serialized["inputs"]
        )
    ]
    results = post("classify", {"signature_name": "classification", "examples": examples})
    scores = [dict(pairs) for pairs in results["results"]]
    agree([max(one, key=one.get) for one in scores], [[one[c] for c in classes] for one in scores])

    layout = modality_of(case.run.schema).layout
    inputs = next(opened_test_data(case).source.read(layout, labelled=False)).inputs
    rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
    printed = zoo("predict", model_dir=export, data=case.test_data).json_lines()[: len(labels)]
    for predictions in (printed, library.load(case.folder).predict(rows)):
        chances = [[one["probabilities"][name] for name in classes] for one in predictions]
        agree([one["label"] for one in predictions], chances)


def test_the_example_request_is_strict_json_and_is_answered(case, export, post):
    request = json.loads(
        (export / versions.EXAMPLE_REQUEST).read_text(), parse_constant=pytest.fail
    )
    (prediction,) = post("predict", request)["predictions"]
    assert prediction["classes"] == case.run.schema["labels"]
    assert sum(prediction["probabilities"]) == pytest.approx(1, abs=1e-5)


def test_the_warm_up_requests_parse_with_tf_servings_own_classes_and_are_answered(export):
    """TF Serving refuses to load a version if one of them fails."""
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    records = tf.data.TFRecordDataset(str(export / versions.WARMUP)).as_numpy_iterator()
    first, second = map(logs.PredictionLog.FromString, records)
    predict, classify = first.predict_log.request, second.classify_log.request
    servable = Servable(str(export))

    specs = servable.inputs(predict.model_spec.signature_name)
    assert {n: t.dtype for n, t in predict.inputs.items()} == {n: s.dtype for n, s in specs.items()}
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in predict.inputs.items()}
    raw = servable.call(predict.model_spec.signature_name, inputs)
    examples = [one.SerializeToString() for one in classify.input.example_list.examples]
    parsed = servable.call(classify.model_spec.signature_name, {"inputs": examples})
    assert len(raw["label"]) == 1
    np.testing.assert_allclose(parsed["scores"], raw["probabilities"], atol=1e-6)
